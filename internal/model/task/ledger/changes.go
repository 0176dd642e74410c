package ledger

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

// IncompleteContent stands in a host's completion marker from the start of a change until it has succeeded.
// It equals no task's content digest.
const IncompleteContent digest.Digest = "incomplete"

// ChangeFailed reports whether the last install or update failed, was cancelled or was lost.
func (e Entry) ChangeFailed() bool { return e.Incomplete || e.State == Failed }

// IgnoresMarker reports whether an install that starts now must run even where the host has the task's marker.
// That is safe for a completed task, which is only installed again when it has changed, and for an unknown one, which
// is only installed again when a user names it.
func (e Entry) IgnoresMarker() bool { return e.Repeat || e.mayBeInstalled() }

// MarkerContent returns what the task's completion marker should say. It is empty if there should be no marker.
func (e Entry) MarkerContent() digest.Digest {
	if e.Incomplete {
		return IncompleteContent
	}
	return e.Content
}

// FailChange turns a completed install or update into a failed change, for example when the server is unhealthy
// afterwards. The task stays installed, and the next apply runs it again whichever version the spec has then.
func (l *Ledger) FailChange(task, reason string, cause Cause) {
	entry := l.Find(task)
	if entry == nil || entry.State != Completed || entry.HasOpenAttempt() {
		return
	}

	entry.Incomplete = true
	entry.setCause(cause)
	entry.Last.State = Failed
	entry.Last.Reason = text.Line(reason, MaxReason)
	l.log(attemptEvent(string(Failed), entry.Task, entry.Last, reason, cause))
}

// RetryChange makes a task completed again if it is unknown after a failed change, so that the change can be
// repeated. The task stays incomplete until that has succeeded.
func (l *Ledger) RetryChange(task string) {
	entry := l.Find(task)
	if entry.IsUnverified() && entry.Incomplete {
		entry.setState(Completed, "")
	}
}
