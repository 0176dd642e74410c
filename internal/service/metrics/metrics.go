// Package metrics counts what a worker does, for Prometheus. Workflows count through Temporal's
// handler, which leaves out what is only replayed.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/protocol"
)

// Registry is one process's metrics.
type Registry struct {
	registry *prometheus.Registry
	counters map[string]family[*prometheus.CounterVec]
	gauges   map[string]family[*prometheus.GaugeVec]
	timers   map[string]family[*prometheus.HistogramVec]
}

type family[T any] struct {
	vector T
	labels []string
}

func (f family[T]) values(tags map[string]string) (values []string) {
	for _, label := range f.labels {
		values = append(values, tags[label])
	}
	return values
}

// New declares every metric.
func New() *Registry {
	r := &Registry{
		registry: prometheus.NewRegistry(), counters: map[string]family[*prometheus.CounterVec]{},
		gauges: map[string]family[*prometheus.GaugeVec]{}, timers: map[string]family[*prometheus.HistogramVec]{},
	}
	r.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	r.counter(protocol.RunsMetric, "Runs that have ended.", "cluster", "operation", "state")
	r.timer(protocol.RunDurationMetric, "How long runs took.", "cluster", "operation")
	r.timer(protocol.TaskDurationMetric, "How long attempts took.", "cluster", "task", "operation", "state")
	r.counter(protocol.SyncsMetric, "Syncs that have ended.", "cluster", "state")
	r.gauge(protocol.DriftFindingsMetric, "Findings of the last sync that this worker ran, less those that it repaired.", "cluster")
	r.counter(protocol.HealsMetric, "Heals in Kubernetes.", "cluster", "action", "outcome")
	r.counter(protocol.EventDeliveriesMetric, "Tries to deliver events.", "cluster", "outcome")
	r.gauge(protocol.HetznerBudgetMetric, "Requests that Hetzner's rate limit had left at its last reply.", "cluster")
	r.gauge(protocol.HetznerBudgetLimitMetric, "Requests that it allows at once.", "cluster")
	r.counter(protocol.HetznerRequestsMetric, "Requests to Hetzner.", "cluster")
	return r
}

func (r *Registry) counter(name, help string, labels ...string) {
	r.counters[name] = family[*prometheus.CounterVec]{prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels), labels}
	r.registry.MustRegister(r.counters[name].vector)
}

func (r *Registry) gauge(name, help string, labels ...string) {
	r.gauges[name] = family[*prometheus.GaugeVec]{prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels), labels}
	r.registry.MustRegister(r.gauges[name].vector)
}

func (r *Registry) timer(name, help string, labels ...string) {
	options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: []float64{0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600}}
	r.timers[name] = family[*prometheus.HistogramVec]{prometheus.NewHistogramVec(options, labels), labels}
	r.registry.MustRegister(r.timers[name].vector)
}

// HTTPHandler serves them.
func (r *Registry) HTTPHandler() http.Handler {
	return promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{})
}

// TemporalHandler drops whatever has not been declared, and so the SDK's own metrics. That of a nil Registry drops all.
func (r *Registry) TemporalHandler() client.MetricsHandler {
	if r == nil {
		return client.MetricsNopHandler
	}
	return handler{Registry: r}
}

type handler struct {
	*Registry
	tags map[string]string
}

// WithTags forgets the earlier ones: Slipway gives all of its own at once.
func (h handler) WithTags(tags map[string]string) client.MetricsHandler {
	return handler{h.Registry, tags}
}

type (
	counter struct{ prometheus.Counter }
	gauge   struct{ prometheus.Gauge }
	timer   struct{ prometheus.Observer }
)

func (c counter) Inc(by int64)             { c.Add(float64(by)) }
func (g gauge) Update(value float64)       { g.Set(value) }
func (t timer) Record(spent time.Duration) { t.Observe(spent.Seconds()) }

func (h handler) Counter(name string) client.MetricsCounter {
	if f, declared := h.counters[name]; declared {
		return counter{f.vector.WithLabelValues(f.values(h.tags)...)}
	}
	return client.MetricsNopHandler.Counter(name)
}

func (h handler) Gauge(name string) client.MetricsGauge {
	if f, declared := h.gauges[name]; declared {
		return gauge{f.vector.WithLabelValues(f.values(h.tags)...)}
	}
	return client.MetricsNopHandler.Gauge(name)
}

func (h handler) Timer(name string) client.MetricsTimer {
	if f, declared := h.timers[name]; declared {
		return timer{f.vector.WithLabelValues(f.values(h.tags)...)}
	}
	return client.MetricsNopHandler.Timer(name)
}
