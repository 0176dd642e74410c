package ledger

import (
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Source is what set a change off.
type Source string

// FromRun marks changes made by a run that someone asked for.
const FromRun Source = "run"

// Event is one line of the log.
type Event struct {
	Seq int `json:"seq"`
	Cause
	Kind      string `json:"kind"`
	Task      string `json:"task,omitempty"`
	Operation op.Op  `json:"operation,omitempty"`
	Attempt   int    `json:"attempt,omitempty"`
	AttemptID string `json:"attempt_id,omitempty"`
	Detail    string `json:"detail,omitempty"`
}

// Kinds of events, besides the states that a task or an attempt enters.
const (
	EventStarted   = "started"
	EventRenamed   = "renamed"
	EventCorrected = "corrected"
	EventServer    = "server"
)

// Cause says when something happened, and who asked for it.
type Cause struct {
	Time        time.Time `json:"time"`
	Run         int       `json:"run"`
	RequestedBy string    `json:"requested_by"`
	Source      Source    `json:"source"`
}

// LogServerEvent logs something that happened to the server itself.
func (l *Ledger) LogServerEvent(detail string, cause Cause) {
	l.record(Event{Cause: cause, Kind: EventServer, Detail: detail})
}

func (l *Ledger) record(event Event) {
	event.Seq, event.Detail = l.LastSeq()+1, text.Line(event.Detail, MaxReason)
	l.Events = append(l.Events[max(0, len(l.Events)+1-MaxEvents):], event)
}

// LastSeq is that of the newest event, or 0.
func (l *Ledger) LastSeq() int {
	if len(l.Events) == 0 {
		return 0
	}
	return l.Events[len(l.Events)-1].Seq
}
