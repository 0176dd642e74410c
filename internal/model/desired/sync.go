package desired

import "github.com/slipway/slipway/internal/base/text"

// Repair is a kind of drift that a sync may put right.
type Repair string

// The repairs. None deletes anything that holds data.
const (
	RepairPublication Repair = "publication"
	RepairNodeLabels  Repair = "node_labels"
	RepairLabels      Repair = "labels"
	RepairFirewall    Repair = "firewall"
)

// Sync is how a cluster is kept an eye on.
type Sync struct {
	// Every is zero if there is no schedule.
	Every  text.Duration `json:"every,omitempty"`
	Jitter text.Duration `json:"jitter,omitempty"`
	// Repair is nil if the spec leaves it to the default.
	Repair []Repair `json:"repair,omitzero"`
}

// Repairs returns what a sync may put right.
func (s Sync) Repairs() []Repair {
	if s.Repair == nil {
		return []Repair{RepairPublication}
	}
	return s.Repair
}

// TaskProbe is how to ask whether a task is ready. The zero value is for a task that cannot be asked.
type TaskProbe struct {
	// Workload decides where there is a kubeconfig.
	Workload Object `json:"workload,omitzero"`
	// ScriptTimeout is set if the task has a probe.sh.
	ScriptTimeout text.Duration `json:"script_timeout,omitempty"`
}
