// Package ledger is one server's record of its tasks, across all runs. Its JSON is a stored format.
package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/text"
)

// State is where a task stands on a server.
type State string

// The states of a task.
const (
	Pending   State = "pending"
	Running   State = "running"
	Completed State = "completed"
	Failed    State = "failed"
	Blocked   State = "blocked"
	Unknown   State = "unknown"
)

// Source is what set a change off.
type Source string

// FromRun marks changes made by a run that someone asked for.
const FromRun Source = "run"

// These bounds keep a full ledger within one Temporal payload.
const (
	MaxEvents    = 300
	MaxReason    = 400
	MaxTailBytes = 1500
	MaxTailLines = 20
)

// The operation and the profile that tasks run with.
const (
	Install        = "install"
	DefaultProfile = "default"
)

// Ledger holds an entry for each task, and the newest events.
type Ledger struct {
	Entries []Entry `json:"tasks"`
	Events  []Event `json:"events"`
}

// Entry is the record of one task.
type Entry struct {
	Task      string `json:"name"`
	State     State  `json:"state"`
	Operation string `json:"operation"`
	Profile   string `json:"profile"`
	// Attempts counts over all runs.
	Attempts    int       `json:"attempts"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	Run         int       `json:"run,omitempty"`
	RequestedBy string    `json:"requested_by,omitempty"`
	Source      Source    `json:"source,omitempty"`
	Reason      string    `json:"reason,omitempty"`
	ExitCode    *int      `json:"exit_code,omitempty"`
	LogTail     string    `json:"log_tail,omitempty"`
	// Content is what the last attempt ran.
	Content digest.Digest `json:"content,omitempty"`
	// AttemptID names the last attempt's folder on the host.
	AttemptID string `json:"attempt_id,omitempty"`
	// SeenOnHost is true once the host is known to have started an attempt that is still open.
	SeenOnHost bool `json:"seen_on_host,omitempty"`
	// Dropped is true for a task that has left the spec.
	Dropped bool `json:"dropped,omitempty"`
}

// Open reports whether the last attempt's outcome has yet to be read from the host.
func (e *Entry) Open() bool { return e.State == Running || e.State == Unknown }

// Event is one line of the log.
type Event struct {
	Seq int `json:"seq"`
	Cause
	Kind      string `json:"kind"`
	Task      string `json:"task,omitempty"`
	Attempt   int    `json:"attempt,omitempty"`
	AttemptID string `json:"attempt_id,omitempty"`
	Detail    string `json:"detail,omitempty"`
}

// Kinds of events, besides the states that a task enters.
const (
	Started = "started"
	Renamed = "renamed"
	Server  = "server"
)

// Cause says when something happened, and who asked for it.
type Cause struct {
	Time        time.Time `json:"time"`
	Run         int       `json:"run"`
	RequestedBy string    `json:"requested_by"`
	Source      Source    `json:"source"`
}

// Find returns a task's entry, or nil. The pointer is good until the next Track or Reset.
func (l *Ledger) Find(task string) *Entry {
	if i := slices.IndexFunc(l.Entries, func(e Entry) bool { return e.Task == task }); i >= 0 {
		return &l.Entries[i]
	}
	return nil
}

// Track makes the ledger list these tasks, in this order. Any other task that has ever
// started stays, marked as dropped.
func (l *Ledger) Track(tasks []string) {
	entries := make([]Entry, 0, len(tasks))
	for _, task := range tasks {
		entry := pending(task)
		if known := l.Find(task); known != nil {
			entry, entry.Dropped = *known, false
		}
		entries = append(entries, entry)
	}
	for _, entry := range l.Entries {
		if entry.Attempts > 0 && !slices.Contains(tasks, entry.Task) {
			entry.Dropped, entry.LogTail = true, ""
			entries = append(entries, entry)
		}
	}
	l.Entries = entries
}

func pending(task string) Entry {
	return Entry{Task: task, State: Pending, Operation: Install, Profile: DefaultProfile}
}

// Rename gives the old task's entry to the new name, unless that has a past of its own.
func (l *Ledger) Rename(old, task string, cause Cause) {
	if current := l.Find(task); l.Find(old) == nil || current != nil && current.Attempts > 0 {
		return
	}
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return e.Task == task })
	l.Find(old).Task = task
	l.record(Event{Cause: cause, Kind: Renamed, Task: task, Detail: "was " + old})
}

// Reset forgets all progress, for a machine that no longer exists.
func (l *Ledger) Reset() {
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return e.Dropped })
	for i, entry := range l.Entries {
		l.Entries[i] = pending(entry.Task)
	}
}

// Start opens a new attempt. nonce must differ between runs: an attempt's ID is its lock
// on the host, and must not come round again even after a database is restored.
func (l *Ledger) Start(task string, content digest.Digest, nonce string, cause Cause) {
	entry := l.Find(task)
	attempt := entry.Attempts + 1
	*entry = pending(task)
	entry.Attempts, entry.AttemptID = attempt, fmt.Sprintf("%s/%d-%s", task, attempt, nonce)
	entry.State, entry.Content, entry.StartedAt = Running, content, cause.Time
	entry.Run, entry.RequestedBy, entry.Source = cause.Run, cause.RequestedBy, cause.Source
	l.record(Event{Cause: cause, Kind: Started, Task: task, Attempt: attempt, AttemptID: entry.AttemptID})
}

// End records how the open attempt ended.
func (l *Ledger) End(task string, outcome Outcome, cause Cause) {
	entry := l.Find(task)
	if outcome.Kind == NotStarted && entry.SeenOnHost {
		outcome.Kind = Vanished
	}
	attempt := entry.Attempts
	entry.State, entry.Reason, entry.SeenOnHost = outcome.state(), text.Line(outcome.Explain(), MaxReason), false
	entry.EndedAt = cause.Time
	if outcome.Kind == Exited {
		entry.ExitCode = &outcome.ExitCode
	}
	if entry.State == Failed {
		entry.LogTail = text.Tail(outcome.LogTail, MaxTailLines, MaxTailBytes)
	}
	detail := entry.Reason
	switch entry.State {
	case Completed:
		detail = "in " + text.Duration(entry.EndedAt.Sub(entry.StartedAt)).String()
	case Pending:
		entry.Attempts, entry.AttemptID, entry.StartedAt, entry.EndedAt = attempt-1, "", time.Time{}, time.Time{}
	default:
	}
	l.record(Event{Cause: cause, Kind: string(entry.State), Task: task, Attempt: attempt, Detail: detail})
}

// Mark puts a task in a state that no script's exit led to: blocked or unknown.
func (l *Ledger) Mark(task string, state State, reason string, cause Cause) {
	entry := l.Find(task)
	entry.State, entry.Reason = state, text.Line(reason, MaxReason)
	l.record(Event{Cause: cause, Kind: string(state), Task: task, Detail: entry.Reason})
}

// Unblock makes blocked tasks pending, since a new run gives their blockers a new chance.
func (l *Ledger) Unblock() {
	for i := range l.Entries {
		if entry := &l.Entries[i]; entry.State == Blocked {
			entry.State, entry.Reason = Pending, ""
		}
	}
}

// Note logs something that happened to the server itself.
func (l *Ledger) Note(detail string, cause Cause) {
	l.record(Event{Cause: cause, Kind: Server, Detail: text.Line(detail, MaxReason)})
}

func (l *Ledger) record(event Event) {
	event.Seq = 1
	if n := len(l.Events); n > 0 {
		event.Seq = l.Events[n-1].Seq + 1
	}
	l.Events = append(l.Events[max(0, len(l.Events)+1-MaxEvents):], event)
}
