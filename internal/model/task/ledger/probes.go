package ledger

import "github.com/slipway/slipway/internal/base/text"

// Readiness is what a probe says about a task.
type Readiness string

// What a probe can say.
const (
	Ready            Readiness = "ready"
	NotReady         Readiness = "not_ready"
	ReadinessUnknown Readiness = "unknown"
)

// ProbeResult is a probe's answer with its reason. The zero value stands for a task that has no probe.
type ProbeResult struct {
	Readiness Readiness `json:"readiness,omitempty"`
	Reason    string    `json:"reason,omitempty"`
}

// Because returns a result with the reason cut to fit in a ledger.
func (r Readiness) Because(reason string) ProbeResult {
	return ProbeResult{Readiness: r, Reason: text.Line(reason, MaxReason)}
}

// CanProbe reports whether a probe's result could change the entry. With confirm, a probe may also complete a task
// that is pending, blocked or failed.
func (e Entry) CanProbe(confirm bool) bool {
	hasStoredFiles := e.Origin.Desired != ""
	if e.HasOpenAttempt() || e.Dropped || !hasStoredFiles {
		return false
	}
	return confirm || e.mayBeInstalled()
}

// StateAfterProbe returns the state that a probe's result leaves the entry in. A completed task that is not ready
// becomes unknown rather than pending, so that a failing probe never causes an install by itself.
func (e Entry) StateAfterProbe(result ProbeResult, confirm bool) State {
	switch {
	case result.Readiness == "" || !e.CanProbe(confirm):
		return e.State
	case result.Readiness == Ready:
		return Completed
	case e.State == Completed:
		return Unknown
	default:
		return e.State
	}
}

// RecordProbe records a probe's result if it changes the task's state. A task that becomes unknown keeps its version
// and its outputs, which are likely still right.
func (l *Ledger) RecordProbe(task string, result ProbeResult, confirm bool, cause Cause) {
	entry := l.Find(task)
	if entry == nil || entry.StateAfterProbe(result, confirm) == entry.State {
		return
	}
	entry.setCause(cause)

	if entry.State == Completed {
		entry.setState(Unknown, result.Reason)
		l.logTaskEvent(EventSyncUnknown, entry.Task, result.Reason, cause)
		return
	}

	// With no version on record, the task is taken to be at the one in the spec.
	if !entry.WasCompleted() {
		entry.Version = Version{Content: entry.Origin.Content}
		entry.EndedAt = cause.Time
	}
	l.logTaskEvent(EventSyncConfirmed, entry.Task, "was "+string(entry.State)+"; "+result.Reason, cause)
	entry.setState(Completed, "")
}
