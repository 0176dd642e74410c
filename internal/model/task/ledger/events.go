package ledger

import (
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Source is the kind of work that made a change.
type Source string

// The sources of changes.
const (
	FromRun  Source = "run"
	FromSync Source = "sync"
)

// SystemActor is the RequestedBy of the changes that a sync makes, whoever started the sync.
const SystemActor = "system"

// Cause says when something happened, and who asked for it.
type Cause struct {
	Time        time.Time `json:"time"`
	Run         int       `json:"run"`
	RequestedBy string    `json:"requested_by"`
	Source      Source    `json:"source"`
}

// Event is one line of a server's history.
type Event struct {
	// Seq counts from 1, and goes on rising when old events are dropped.
	Seq int `json:"seq"`
	Cause
	// Kind is one of the constants below, or the [State] that a task or an attempt has entered.
	Kind      string `json:"kind"`
	Task      string `json:"task,omitempty"`
	Operation op.Op  `json:"operation,omitempty"`
	Attempt   int    `json:"attempt,omitempty"`
	AttemptID string `json:"attempt_id,omitempty"`
	Detail    string `json:"detail,omitempty"`
}

// The kinds of events that are not states.
const (
	// EventStarted is the start of an attempt.
	EventStarted = "started"
	// EventRenamed is a task that has taken over the entry of its renamed_from.
	EventRenamed = "renamed"
	// EventCorrected is an entry that was changed by a user, or to match the host's marker.
	EventCorrected = "corrected"
	// EventServer is something that happened to the server itself.
	EventServer = "server"
	// EventSyncConfirmed is a task that became completed because it was found to be ready.
	EventSyncConfirmed = "sync-confirmed"
	// EventSyncUnknown is a completed task that became unknown because it was not found to be ready.
	EventSyncUnknown = "sync-unknown"
)

// LastSeq returns the sequence number of the newest event, or 0 if there is none.
func (l *Ledger) LastSeq() int {
	if len(l.Events) == 0 {
		return 0
	}
	return l.Events[len(l.Events)-1].Seq
}

// LogServerEvent logs something that happened to the server itself.
func (l *Ledger) LogServerEvent(detail string, cause Cause) {
	l.log(Event{Cause: cause, Kind: EventServer, Detail: detail})
}

func (l *Ledger) logTaskEvent(kind, task, detail string, cause Cause) {
	l.log(Event{
		Cause:  cause,
		Kind:   kind,
		Task:   task,
		Detail: detail,
	})
}

func attemptEvent(kind, task string, attempt Attempt, detail string, cause Cause) Event {
	return Event{
		Cause:     cause,
		Kind:      kind,
		Task:      task,
		Operation: attempt.Operation,
		Attempt:   attempt.Number,
		Detail:    detail,
	}
}

// log numbers an event and appends it. The oldest event is dropped once there are MaxEvents.
func (l *Ledger) log(event Event) {
	event.Seq = l.LastSeq() + 1
	event.Detail = text.Line(event.Detail, MaxReason)
	l.Events = keepNewest(append(l.Events, event), MaxEvents)
}

func keepNewest[T any](items []T, limit int) []T { return items[max(0, len(items)-limit):] }
