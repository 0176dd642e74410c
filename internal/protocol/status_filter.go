package protocol

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/ledger"
)

// StatusFilter is the optional argument of a Server's status query. It makes the result smaller, which matters to
// commands that query thousands of servers.
type StatusFilter struct {
	// EventsAfter omits the ledger's events up to and including this Seq.
	EventsAfter int `json:"events_after"`
	// Brief omits the login keys and the job's steps, from a server that has a job.
	Brief bool `json:"brief,omitempty"`
	// Terse implies Brief. It also omits whatever the table of slipway status does not show about the tasks and the
	// job, which is most of the bytes.
	Terse bool `json:"terse,omitempty"`
}

// Apply returns a filtered copy of the state. It does not modify anything that the state points to.
func (f StatusFilter) Apply(state ServerState) ServerState {
	isOld := func(event ledger.Event) bool { return event.Seq <= f.EventsAfter }
	state.Events = slices.DeleteFunc(slices.Clone(state.Events), isOld)

	if (f.Brief || f.Terse) && state.Job != nil {
		state.Job = f.shortenJob(*state.Job)
		state.Keys = LoginKeys{}
	}
	if f.Terse {
		state.SecretRefs = nil
		state.FormerOutputs = nil
		state.Entries = shortenEntries(state.Entries)
	}
	return state
}

func (f StatusFilter) shortenJob(job Job) *Job {
	job.Steps = nil
	job.Statuses = nil
	job.StepStates = nil
	if f.Terse {
		job.Assignment = Assignment{
			Run:      RunRef{Operation: job.Run.Operation},
			Excluded: job.Excluded,
		}
	}
	return &job
}

func shortenEntries(entries []ledger.Entry) []ledger.Entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entry := &entries[i]
		entry.Version = ledger.Version{}
		entry.Origin = ledger.Origin{}
		entry.RequestedBy = ""
		entry.Source = ""
		entry.Last = ledger.Attempt{
			Number:    entry.Last.Number,
			Operation: entry.Last.Operation,
			State:     entry.Last.State,
		}
	}
	return entries
}
