package ledger

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
)

const reasonRecovered = "recovered from its marker"

// AdoptInstalled completes a task that this ledger has not seen run, such as one that an image or a marker shows.
// If content is IncompleteContent, the task counts as installed with a failed change.
func (l *Ledger) AdoptInstalled(task string, content digest.Digest, reason string, cause Cause) {
	entry := l.Find(task)
	isIncomplete := content == IncompleteContent
	if isIncomplete {
		entry.Incomplete = true
	}
	if entry.State == Completed && (entry.Content == content || isIncomplete) {
		return
	}

	l.rememberOutputs(entry)
	entry.resetInstall(Completed, reason)
	entry.setCause(cause)
	entry.Repeat = false
	entry.Content = content
	entry.EndedAt = cause.Time
	entry.Last = Attempt{Number: entry.Last.Number}
	l.logTaskEvent(string(Completed), entry.Task, reason, cause)
}

// Recover rebuilds a task's entry from a host's markers, for a ledger that was lost or restored from a backup.
//
// A task with no completion marker stays pending only if it is proven never to have started. mayHaveRun says that
// the lack of a marker is no such proof on this host.
func (l *Ledger) Recover(task string, host HostMarkers, mayHaveRun bool, cause Cause) {
	entry := l.Find(task)
	marker, started := host.Find(task)
	if marker.Content != "" {
		l.AdoptInstalled(task, marker.Content, reasonRecovered, cause)
		l.recoverInputs(entry, host.inputsOf(marker))
		return
	}

	// The lack of a marker agrees with a task that did not complete, and with one that ran on the worker.
	expectsMarker := entry.State == Completed && !entry.Last.Local
	if entry.HasRun() && !expectsMarker {
		return
	}
	if started || mayHaveRun || expectsMarker {
		entry.setState(Unknown, "it may have run, and has left no completion marker")
		entry.setCause(cause)
		l.logTaskEvent(string(Unknown), entry.Task, entry.Reason, cause)
	}
}

// recoverInputs copies what the host says that a task was given. If the task has run again since this ledger last saw
// it, the outputs on record may have been replaced, and must not be passed to other tasks.
func (l *Ledger) recoverInputs(entry *Entry, host MarkerInputs) {
	if host.Inputs == "" {
		return
	}
	if entry.Outputs != "" && !l.knowsAttempt(entry, host.AttemptID) {
		l.rememberOutputs(entry)
		entry.Outputs = ""
		entry.Reason = reasonRecovered
	}
	entry.Inputs = host.Inputs
	entry.Facts = host.Facts
	entry.RecoveredFrom = host.AttemptID
}

// knowsAttempt reports whether the ledger has seen the install or update with this ID.
func (l *Ledger) knowsAttempt(entry *Entry, id string) bool {
	isLogged := slices.ContainsFunc(l.Events, func(event Event) bool { return event.AttemptID == id })
	if isLogged || entry.Last.ID == id || entry.RecoveredFrom == id {
		return true
	}

	// Old events are dropped, so an attempt that other operations have followed is only known by its lower number.
	// If the last attempt is itself a completed change, the marker would have named that one.
	number, err := numberOfAttemptID(id)
	return err == nil && number < entry.Last.Number && !entry.Last.isCompletedChange()
}
