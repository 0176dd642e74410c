package protocol

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/ledger"
)

// StatusFilter is the optional argument of a Server's status query.
type StatusFilter struct {
	// EventsAfter leaves out the events up to this Seq.
	EventsAfter int `json:"events_after"`
	// Brief leaves out the keys, and the job's steps.
	Brief bool `json:"brief,omitempty"`
	// Terse also leaves out all that the table of slipway status does not show of the tasks and the job, which is most of the bytes.
	Terse bool `json:"terse,omitempty"`
}

// Apply returns the parts of a state that pass, and leaves the state as it is.
func (f StatusFilter) Apply(state ServerState) ServerState {
	state.Events = slices.DeleteFunc(slices.Clone(state.Events), func(e ledger.Event) bool { return e.Seq <= f.EventsAfter })
	if (f.Brief || f.Terse) && state.Job != nil {
		state.Job, state.Keys = new(*state.Job), LoginKeys{}
		state.Job.Steps, state.Job.Statuses, state.Job.StepStates = nil, nil, nil
	}
	if !f.Terse {
		return state
	}
	if state.Job != nil {
		state.Job.Assignment = Assignment{Run: RunRef{Operation: state.Job.Run.Operation}, Excluded: state.Job.Excluded}
	}
	state.SecretRefs, state.FormerOutputs = nil, nil
	state.Entries = slices.Clone(state.Entries)
	for i := range state.Entries {
		entry := &state.Entries[i]
		entry.Version, entry.Origin, entry.RequestedBy, entry.Source = ledger.Version{}, ledger.Origin{}, "", ""
		entry.Last = ledger.Attempt{Number: entry.Last.Number, Operation: entry.Last.Operation, State: entry.Last.State}
	}
	return state
}
