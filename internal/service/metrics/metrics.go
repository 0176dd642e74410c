// Package metrics exports a worker's metrics to Prometheus: Slipway's own, the Temporal SDK's and the Go runtime's.
//
// Workflows and activities record through Temporal's metrics handler, which skips whatever is only replayed. That
// handler is the SDK's one for OpenTelemetry. To add a metric, name it in package protocol and describe it in views.go.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
)

// Registry holds the metrics of one process.
type Registry struct {
	gatherer prometheus.Gatherer
	handler  client.MetricsHandler
}

// New returns a registry in which nothing has been recorded.
func New() *Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)

	exporter, err := otelprometheus.New(
		otelprometheus.WithRegisterer(registry),
		otelprometheus.WithoutScopeInfo(), // It would add two labels to every metric.
		otelprometheus.WithoutTargetInfo(),
	)
	if err != nil {
		panic(err) // As with MustRegister, only a programming error makes a new registry refuse a collector.
	}

	provider := sdkmetric.NewMeterProvider(
		sdkmetric.WithReader(exporter),
		sdkmetric.WithView(view),
		// By default, a metric's label sets beyond the first 2,000 are merged into one. Large fleets have more.
		sdkmetric.WithCardinalityLimit(0),
		sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter),
	)
	handler := opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter: provider.Meter("slipway"),
		// Without this, Prometheus would be told that every counter is a gauge.
		UseMonotonicCounters: true,
		// The default is to panic. A metric with an invalid name is dropped instead, since it must not fail a workflow.
		OnError: func(error) {},
	})
	return &Registry{gatherer: registry, handler: handler}
}

// HTTPHandler serves the metrics in Prometheus's format. A metric that cannot be gathered does not hide the others.
func (r *Registry) HTTPHandler() http.Handler {
	return promhttp.HandlerFor(r.gatherer, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// TemporalHandler returns the handler to give to a Temporal client. That of a nil Registry discards everything.
func (r *Registry) TemporalHandler() client.MetricsHandler {
	if r == nil {
		return client.MetricsNopHandler
	}
	return r.handler
}
