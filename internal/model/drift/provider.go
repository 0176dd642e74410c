// Package drift decides what a sync looks at, and what its observations mean.
package drift

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// State is a provider state.
type State string

// The states.
const (
	Running State = "running"
	Off     State = "off"
	Absent  State = "absent"
	Unknown State = "unknown"
)

// Provider is how servers stand, by their index in the roster. Any that is in none of the sets is unknown.
type Provider struct {
	Running dag.Set `json:"running,omitempty"`
	Off     dag.Set `json:"off,omitempty"`
	Absent  dag.Set `json:"absent,omitempty"`
	// Silent says why the provider could not be asked.
	Silent string `json:"silent,omitempty"`
}

// Observe takes each server's ID, which is zero if it has none, and all that the cluster's own project holds.
func Observe(ids []int64, servers []inventory.Server) (p Provider) {
	statuses := make(map[int64]string, len(servers))
	for _, server := range servers {
		statuses[server.ID] = server.Status
	}
	for i, id := range ids {
		if status, exists := statuses[id]; exists && status != string(Absent) {
			p.Put(i, State(status))
		} else if !exists && id != 0 {
			p.Put(i, Absent)
		}
	}
	return p
}

// Put records a server's state. Any word but the three that are certain leaves it unknown.
func (p *Provider) Put(server int, state State) {
	switch state {
	case Running:
		p.Running.Add(server)
	case Off:
		p.Off.Add(server)
	case Absent:
		p.Absent.Add(server)
	default:
	}
}

// Of returns one server's state.
func (p Provider) Of(server int) State {
	switch {
	case p.Running.Has(server):
		return Running
	case p.Off.Has(server):
		return Off
	case p.Absent.Has(server):
		return Absent
	}
	return Unknown
}

func (p Provider) explain(state State) string {
	switch state {
	case Running:
		return "it is running at Hetzner"
	case Off:
		return "it is off at Hetzner"
	case Absent:
		return "it is gone from Hetzner; slipway plan offers to make it again"
	default:
		return cmp.Or(p.Silent, "Hetzner shows it as neither running nor off")
	}
}
