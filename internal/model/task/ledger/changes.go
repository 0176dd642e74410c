package ledger

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

// IncompleteContent stands in a host's completion marker from the start of a change until it has succeeded.
// It equals no task's content.
const IncompleteContent digest.Digest = "incomplete"

// ChangeFailed reports whether the last install or update failed, or was cancelled or lost.
func (e Entry) ChangeFailed() bool { return e.Incomplete || e.State == Failed }

// IgnoresMarker reports whether an install that starts now is meant to run even where the host has the task's marker.
// A completed task is only installed again for a change, and an unknown one only by name.
func (e Entry) IgnoresMarker() bool { return e.Repeat || e.State == Completed || e.State == Unknown }

// MarkerContent is what the task's completion marker should say. It is empty if there should be no marker.
func (e Entry) MarkerContent() digest.Digest {
	if e.Incomplete {
		return IncompleteContent
	}
	return e.Content
}

// FailChange turns a completed install or update into a failed change, when it is seen to have done harm.
// The task stays installed, and the next apply runs it again whichever version the spec has then.
func (l *Ledger) FailChange(task, reason string, cause Cause) {
	entry := l.Find(task)
	if entry == nil || entry.State != Completed || entry.HasOpenAttempt() {
		return
	}
	last := &entry.Last
	entry.Incomplete = true
	entry.touch(cause)
	last.State, last.Reason = Failed, text.Line(reason, MaxReason)
	l.record(Event{
		Cause: cause, Kind: string(Failed), Task: entry.Task, Operation: last.Operation, Attempt: last.Number, Detail: reason,
	})
}

// RetryChange takes a task that is unknown after a failed change to be installed, so that the change can be made again.
func (l *Ledger) RetryChange(task string) {
	entry := l.Find(task)
	if entry.IsUnverified() && entry.Incomplete {
		entry.State, entry.Reason = Completed, ""
	}
}
