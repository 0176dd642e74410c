package ledger

import "github.com/slipway/slipway/internal/base/text"

// FromSync marks changes that a sync has made.
const FromSync Source = "sync"

// SystemActor is the actor of those changes, whoever asked for the sync.
const SystemActor = "system"

// Kinds of events that a probe's answer leads to.
const (
	EventSyncConfirmed = "sync-confirmed"
	EventSyncUnknown   = "sync-unknown"
)

// Readiness is what a probe says of a task.
type Readiness string

// What a probe can say.
const (
	Ready            Readiness = "ready"
	NotReady         Readiness = "not_ready"
	ReadinessUnknown Readiness = "unknown"
)

// ProbeResult is a probe's, with its reason. The zero value stands for a task that has no probe.
type ProbeResult struct {
	Readiness Readiness `json:"readiness,omitempty"`
	Reason    string    `json:"reason,omitempty"`
}

// Because returns an answer with a reason that fits in a ledger.
func (r Readiness) Because(reason string) ProbeResult {
	return ProbeResult{Readiness: r, Reason: text.Line(reason, MaxReason)}
}

// CanProbe reports whether any answer could change the entry. confirm lets one complete a task that never was.
func (e Entry) CanProbe(confirm bool) bool {
	return !e.HasOpenAttempt() && !e.Dropped && e.Origin.Desired != "" && (confirm || e.State == Completed || e.State == Unknown)
}

// StateAfterProbe returns the state that an answer leaves the entry in.
func (e Entry) StateAfterProbe(answer ProbeResult, confirm bool) State {
	switch {
	case answer.Readiness == "" || !e.CanProbe(confirm):
	case answer.Readiness == Ready:
		return Completed
	case e.State == Completed:
		return Unknown
	}
	return e.State
}

// RecordProbe records an answer that changes a task's state. Doubt keeps the version and the outputs, which are likely still right.
func (l *Ledger) RecordProbe(task string, answer ProbeResult, confirm bool, cause Cause) {
	entry := l.Find(task)
	if entry == nil || entry.StateAfterProbe(answer, confirm) == entry.State {
		return
	}
	event := Event{Cause: cause, Kind: EventSyncUnknown, Task: entry.Task, Detail: answer.Reason}
	entry.touch(cause)
	if entry.State == Completed {
		entry.State, entry.Reason = Unknown, answer.Reason
	} else {
		if !entry.WasCompleted() {
			entry.Version, entry.EndedAt = Version{Content: entry.Origin.Content}, cause.Time
		}
		event.Kind, event.Detail = EventSyncConfirmed, "was "+string(entry.State)+"; "+answer.Reason
		entry.State, entry.Reason = Completed, ""
	}
	l.record(event)
}

// WasCompleted reports whether the entry is unknown, and still knows which version was installed.
func (e Entry) WasCompleted() bool { return e.State == Unknown && e.Content != "" }
