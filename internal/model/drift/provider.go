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

// ServerStates is how servers stand, by their index in the roster. Any that is in none of the sets is unknown.
type ServerStates struct {
	Running dag.Set `json:"running,omitempty"`
	Off     dag.Set `json:"off,omitempty"`
	Absent  dag.Set `json:"absent,omitempty"`
	// Error says why the provider could not be asked.
	Error string `json:"silent,omitempty"`
}

// HetznerServerStates takes each server's ID, which is zero if it has none, and all that the cluster's own project holds.
func HetznerServerStates(ids []int64, servers []inventory.Server) (p ServerStates) {
	statuses := make(map[int64]string, len(servers))
	for _, server := range servers {
		statuses[server.ID] = server.Status
	}
	for i, id := range ids {
		if status, exists := statuses[id]; exists && status != string(Absent) {
			p.Set(i, State(status))
		} else if !exists && id != 0 {
			p.Set(i, Absent)
		}
	}
	return p
}

// Set records a server's state. Any word but the three that are certain leaves it unknown.
func (p *ServerStates) Set(server int, state State) {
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

// Get returns one server's state.
func (p ServerStates) Get(server int) State {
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

func (p ServerStates) explain(state State) string {
	switch state {
	case Running:
		return "it is running at Hetzner"
	case Off:
		return "it is off at Hetzner"
	case Absent:
		return "it is gone from Hetzner; slipway plan offers to make it again"
	default:
		return cmp.Or(p.Error, "Hetzner shows it as neither running nor off")
	}
}
