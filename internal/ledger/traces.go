package ledger

import (
	"slices"

	"github.com/slipway/slipway/internal/digest"
)

// Traces are what a host shows of its tasks.
type Traces struct {
	// Claimed is false if the host has no folder of the cluster's.
	Claimed bool    `json:"claimed,omitempty"`
	Tasks   []Trace `json:"tasks,omitempty"`
}

// Trace is a task that has started on a host. Content is set if it has a completion marker.
type Trace struct {
	Task    string        `json:"task"`
	Content digest.Digest `json:"content,omitempty"`
}

// Find returns a task's trace, a completed one before any other.
func (t Traces) Find(task string) (found Trace, started bool) {
	for _, trace := range t.Tasks {
		if SameTask(trace.Task, task) && found.Content == "" {
			found, started = trace, true
		}
	}
	return found, started
}

// Renamed returns the traces with those of a task's former name counted as its own, unless it has a marker itself.
// If it has run under its new name and left no marker, the old marker may be out of date, and is passed over.
func (t Traces) Renamed(former, task string) Traces {
	trace, started := t.Find(former)
	_, ranSince := t.Find(task)
	if !started || ranSince {
		return t
	}
	trace.Task = task
	t.Tasks = append(slices.Clip(t.Tasks), trace)
	return t
}

// Inherit completes a task that this ledger has not seen run: one from an image, or from a marker.
// The marker of a change that did not succeed leaves it incomplete.
func (l *Ledger) Inherit(task string, content digest.Digest, reason string, cause Cause) {
	entry := l.Find(task)
	entry.Incomplete = entry.Incomplete || content == IncompleteContent
	if entry.State == Completed && (entry.Content == content || content == IncompleteContent) {
		return
	}
	l.retireOutputs(entry)
	entry.Repeat = false
	entry.uninstall(Completed, reason)
	entry.touch(cause)
	entry.Content, entry.EndedAt, entry.Last = content, cause.Time, Attempt{Number: entry.Last.Number}
	l.record(Event{Cause: cause, Kind: string(Completed), Task: entry.Task, Detail: reason})
}

// Recover takes a host's word on a task. With no marker, only a task that is proven never to have started is pending.
func (l *Ledger) Recover(task string, traces Traces, mayHaveRun bool, cause Cause) {
	entry := l.Find(task)
	switch trace, started := traces.Find(task); {
	case trace.Content != "":
		l.Inherit(task, trace.Content, "recovered from its marker", cause)
	case entry.Recorded() && (entry.State != Completed || entry.Last.Local):
	case started || mayHaveRun || entry.State == Completed:
		entry.State, entry.Reason = Unknown, "it may have run, and has left no completion marker"
		entry.touch(cause)
		l.record(Event{Cause: cause, Kind: string(Unknown), Task: entry.Task, Detail: entry.Reason})
	}
}
