package protocol

import "go.temporal.io/sdk/client"

// The names of Slipway's metrics.
const (
	RunsMetric        = "slipway_runs_total"
	RunTimeMetric     = "slipway_run_duration_seconds"
	TaskTimeMetric    = "slipway_task_duration_seconds"
	SyncsMetric       = "slipway_syncs_total"
	DriftMetric       = "slipway_drift_findings"
	HealsMetric       = "slipway_heals_total"
	EventsMetric      = "slipway_event_deliveries_total"
	BudgetMetric      = "slipway_hetzner_budget_remaining"
	BudgetLimitMetric = "slipway_hetzner_budget_limit"
	RequestsMetric    = "slipway_hetzner_requests_total"
)

// Metrics is what they are counted through.
type Metrics = client.MetricsHandler
