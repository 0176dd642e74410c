package metrics

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/protocol/metricname"
)

func scrape(t *testing.T, registry *Registry) string {
	t.Helper()
	response := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil)
	registry.HTTPHandler().ServeHTTP(response, request)
	require.Equal(t, http.StatusOK, response.Code)
	return response.Body.String()
}

func TestDocumentedMetricsHaveTheirNamesTypesAndLabels(t *testing.T) {
	registry := New()
	// Two workers record the same thing. The SDK gives each its own labels, which must not split the series.
	for _, queue := range []string{"first", "second"} {
		handler := registry.TemporalHandler().WithTags(map[string]string{"task_queue": queue})
		handler = handler.WithTags(map[string]string{
			"cluster":   "shop",
			"operation": "apply",
			"state":     "failed",
			"task":      "app",
			"action":    "restore",
			"outcome":   "done",
		})
		handler.Counter(metricname.Runs).Inc(1)
		handler.Counter(metricname.Syncs).Inc(1)
		handler.Counter(metricname.Heals).Inc(1)
		handler.Counter(metricname.EventDeliveries).Inc(1)
		handler.Counter(metricname.HetznerRequests).Inc(1)
		handler.Timer(metricname.RunDuration).Record(20 * time.Minute)
		handler.Timer(metricname.TaskDuration).Record(1500 * time.Millisecond)
		handler.Gauge(metricname.DriftFindings).Update(3)
		handler.Gauge(metricname.HetznerBudget).Update(3500)
		handler.Gauge(metricname.HetznerBudgetLimit).Update(3600)
	}

	scrape(t, registry) // A scrape must reset nothing.
	lines := strings.Split(scrape(t, registry), "\n")

	for _, want := range []string{
		`# TYPE slipway_runs_total counter`,
		`# HELP slipway_runs_total Runs that have ended.`,
		`slipway_runs_total{cluster="shop",operation="apply",state="failed"} 2`,
		`slipway_syncs_total{cluster="shop",state="failed"} 2`,
		`slipway_heals_total{action="restore",cluster="shop",outcome="done"} 2`,
		`slipway_event_deliveries_total{cluster="shop",outcome="done"} 2`,
		`slipway_hetzner_requests_total{cluster="shop"} 2`,
		`# TYPE slipway_run_duration_seconds histogram`,
		`slipway_run_duration_seconds_bucket{cluster="shop",operation="apply",le="900"} 0`,
		`slipway_run_duration_seconds_bucket{cluster="shop",operation="apply",le="3600"} 2`,
		`slipway_task_duration_seconds_sum{cluster="shop",operation="apply",state="failed",task="app"} 3`,
		`# TYPE slipway_drift_findings gauge`,
		`slipway_drift_findings{cluster="shop"} 3`,
		`slipway_hetzner_budget_remaining{cluster="shop"} 3500`,
		`slipway_hetzner_budget_limit{cluster="shop"} 3600`,
	} {
		assert.Contains(t, lines, want)
	}
}

func TestEveryClusterKeepsItsOwnSeries(t *testing.T) {
	const clusters = 2500
	registry := New()
	for i := range clusters {
		tags := map[string]string{"cluster": strconv.Itoa(i)}
		registry.TemporalHandler().WithTags(tags).Counter(metricname.HetznerRequests).Inc(1)
	}
	assert.Equal(t, clusters, strings.Count(scrape(t, registry), metricname.HetznerRequests+"{cluster="))
}

func TestTheSDKsOwnMetricsAreExported(t *testing.T) {
	registry := New()
	// Nothing listens on this port. The SDK counts a request that fails as well as one that succeeds.
	temporal, err := client.NewLazyClient(client.Options{
		HostPort:       "127.0.0.1:1",
		MetricsHandler: registry.TemporalHandler(),
	})
	require.NoError(t, err)
	defer temporal.Close()

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = temporal.WorkflowService().GetSystemInfo(cancelled, nil)
	require.Error(t, err)

	page := scrape(t, registry)
	assert.Regexp(t, `(?m)^temporal_request_failure_total\{.*operation="GetSystemInfo".*\} 1$`, page)
	assert.Regexp(t, `(?m)^temporal_request_latency_seconds_bucket\{.*le="0.005"\} `, page)
}

func TestANilRegistryDiscardsMetrics(t *testing.T) {
	var registry *Registry
	assert.Equal(t, client.MetricsNopHandler, registry.TemporalHandler())
}
