package drift

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// State is the state of a server at its provider.
type State string

// The states. Only the first three are certain.
const (
	Running State = "running"
	Off     State = "off"
	Absent  State = "absent"
	Unknown State = "unknown"
)

// ServerStates holds the states of servers, by their index in the roster. A server in none of the sets is unknown.
type ServerStates struct {
	Running dag.Set `json:"running,omitempty"`
	Off     dag.Set `json:"off,omitempty"`
	Absent  dag.Set `json:"absent,omitempty"`
	// Error says why Hetzner could not be asked.
	Error string `json:"silent,omitempty"`
}

// HetznerServerStates returns the states of the roster's servers. ids has the Hetzner ID of each, or zero if it has
// none. listed must be all that the cluster's project holds, since a server that is not among them counts as absent.
func HetznerServerStates(ids []int64, listed []inventory.Server) ServerStates {
	statuses := make(map[int64]State, len(listed))
	for _, server := range listed {
		statuses[server.ID] = State(server.Status)
	}

	var states ServerStates
	for i, id := range ids {
		status, exists := statuses[id]
		switch {
		case !exists && id != 0:
			states.Set(i, Absent)
		case status == Running || status == Off:
			states.Set(i, status)
		}
	}
	return states
}

// Set records the state of the server with this index. Any state that is not certain leaves it unknown.
func (s *ServerStates) Set(index int, state State) {
	switch state {
	case Running:
		s.Running.Add(index)
	case Off:
		s.Off.Add(index)
	case Absent:
		s.Absent.Add(index)
	case Unknown:
	}
}

// Get returns the state of the server with this index.
func (s ServerStates) Get(index int) State {
	switch {
	case s.Running.Has(index):
		return Running
	case s.Off.Has(index):
		return Off
	case s.Absent.Has(index):
		return Absent
	default:
		return Unknown
	}
}

// explain returns a server's state as the detail of a finding.
func (s ServerStates) explain(state State) string {
	switch state {
	case Running:
		return "it is running at Hetzner"
	case Off:
		return "it is off at Hetzner"
	case Absent:
		return "it is gone from Hetzner; slipway plan offers to make it again"
	default:
		return cmp.Or(s.Error, "Hetzner shows it as neither running nor off")
	}
}
