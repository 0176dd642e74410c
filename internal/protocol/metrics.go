package protocol

import "go.temporal.io/sdk/client"

// These are the names of Slipway's own metrics. Package internal/service/metrics gives each its labels and help text.
const (
	RunsMetric               = "slipway_runs_total"
	RunDurationMetric        = "slipway_run_duration_seconds"
	TaskDurationMetric       = "slipway_task_duration_seconds"
	SyncsMetric              = "slipway_syncs_total"
	DriftFindingsMetric      = "slipway_drift_findings"
	HealsMetric              = "slipway_heals_total"
	EventDeliveriesMetric    = "slipway_event_deliveries_total"
	HetznerBudgetMetric      = "slipway_hetzner_budget_remaining"
	HetznerBudgetLimitMetric = "slipway_hetzner_budget_limit"
	HetznerRequestsMetric    = "slipway_hetzner_requests_total"
)

// Metrics records metrics. The alias lets workflows name the type, since they may not import Temporal's client.
type Metrics = client.MetricsHandler
