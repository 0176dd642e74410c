package desired

import "github.com/slipway/slipway/internal/base/text"

// Repair is a kind of drift that a sync may correct.
type Repair string

// The kinds of repair. None of them deletes anything that holds data.
const (
	RepairPublication Repair = "publication"
	RepairNodeLabels  Repair = "node_labels"
	RepairLabels      Repair = "labels"
	RepairFirewall    Repair = "firewall"
)

// Sync holds the settings of the periodic check for drift.
type Sync struct {
	// Every is zero if there is no schedule.
	Every  text.Duration `json:"every,omitempty"`
	Jitter text.Duration `json:"jitter,omitempty"`
	// Repair is nil for the default, and empty to repair nothing. The tag omitzero keeps the two apart in JSON.
	Repair []Repair `json:"repair,omitzero"`
}

// Repairs returns the kinds of drift that a sync may correct.
func (s Sync) Repairs() []Repair {
	if s.Repair == nil {
		return []Repair{RepairPublication}
	}
	return s.Repair
}
