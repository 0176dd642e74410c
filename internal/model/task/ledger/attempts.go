package ledger

import (
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/op"
)

// StartAttempt opens an attempt, of which the caller gives the operation, the version and the place.
// nonce must differ between runs: an attempt's ID is its lock on the host, and must not come
// round again even after a database is restored.
func (l *Ledger) StartAttempt(task, profile string, attempt Attempt, nonce string, cause Cause) {
	entry := l.Find(task)
	attempt.Number, attempt.State, attempt.StartedAt = entry.Last.Number+1, Running, cause.Time
	attempt.ID = attemptID(task, attempt.Number, nonce)
	entry.Last, entry.Operation, entry.Profile = attempt, attempt.Operation, profile
	l.retireOutputs(entry)
	entry.touch(cause)
	if attempt.Operation == op.Install {
		entry.Incomplete = entry.Incomplete || entry.State == Completed
		entry.Repeat = entry.IgnoresMarker()
		entry.uninstall(Running, "")
		entry.Attempts, entry.StartedAt = entry.Attempts+1, cause.Time
	}
	l.record(Event{Cause: cause, Kind: EventStarted, Task: task, Operation: attempt.Operation, Attempt: attempt.Number, AttemptID: attempt.ID})
}

// EndAttempt records how the open attempt ended, and what has followed it. It returns the state that it ended in,
// which is Unknown if the host has lost its folder. The attempt is closed even then.
func (l *Ledger) EndAttempt(task string, outcome Outcome, cause Cause) State {
	last := &l.Find(task).Last
	followers, ended := last.Batch, cause.Time
	for _, sequel := range outcome.BatchResults {
		ended = ended.Add(-sequel.Duration)
	}
	last.Batch = nil
	if ended.After(last.StartedAt) {
		cause.Time = ended
	}
	state := l.end(task, outcome, cause)
	l.follow(followers, outcome.BatchResults, cause)
	return state
}

func (l *Ledger) end(task string, outcome Outcome, cause Cause) State {
	entry := l.Find(task)
	last := &entry.Last
	if outcome.Kind == NotStarted && last.SeenOnHost {
		outcome.Kind = Vanished
	}
	state := outcome.state()
	last.State, last.Reason, last.EndedAt, last.SeenOnHost = state, text.Line(outcome.Explain(), MaxReason), cause.Time, false
	last.Rollback = outcome.Rollback
	if outcome.Kind == Exited {
		last.ExitCode = &outcome.ExitCode
	}
	detail := last.Reason
	if outcome.Succeeded() {
		detail = "in " + text.Duration(last.EndedAt.Sub(last.StartedAt)).String()
	} else {
		last.LogTail = text.Tail(outcome.LogTail, MaxTailLines, MaxTailBytes)
	}
	if outcome.Kind == FolderLost {
		state = Unknown
	}
	l.record(Event{Cause: cause, Kind: string(state), Task: task, Operation: last.Operation, Attempt: last.Number, Detail: detail})
	if state == Completed && outcome.Outputs != "" {
		entry.Outputs = outcome.Outputs
	}
	entry.conclude()
	entry.concludeChange(outcome)
	if state == Completed && last.Operation == op.Delete {
		l.remove(task)
	}
	return state
}

// conclude carries the last attempt's end over to the install state, for the operations that touch it.
func (e *Entry) conclude() {
	last := e.Last
	switch {
	case last.Operation == op.Install && last.State == Pending:
		e.uninstall(Pending, "")
		e.Attempts--
	case last.Operation == op.Install:
		e.State, e.Reason, e.EndedAt, e.Version = last.State, last.Reason, last.EndedAt, last.Version
	case last.Operation == op.Update && last.State == Completed && e.State == Completed:
		e.Version, e.Outdated = last.Version, false
	case last.Operation == op.Reinstall && last.State == Completed:
		e.uninstall(Pending, "")
	case last.Operation == op.Reinstall && last.State == Failed:
		// Half taken apart is not installed.
		e.uninstall(Failed, "reinstall: "+last.Reason)
	}
}

// concludeChange follows conclude, and records how much is still known of what the host has.
func (e *Entry) concludeChange(outcome Outcome) {
	operation := e.Last.Operation
	installed := e.State == Completed || e.WasCompleted()
	e.Last.Facts = ""
	switch {
	case !operation.IsInstallOrUpdate() && !operation.Uninstalls():
		return
	case outcome.Kind == AlreadyInstalled:
		e.Attempts--
		e.Version = Version{Content: outcome.MarkerContent}
		e.Incomplete = outcome.MarkerContent == IncompleteContent
	case operation == op.Reinstall && e.Last.State != Pending:
		e.Incomplete, e.Repeat = false, true
	case outcome.Succeeded() && e.State == Completed:
		e.Incomplete, e.Repeat = false, false
	case !outcome.Succeeded() && installed && outcome.mayHaveChangedHost():
		e.Incomplete = true
	}
	if outcome.Kind != FolderLost || operation == op.Update && !installed {
		return
	}
	e.State, e.Reason = Unknown, e.Last.Reason
	if operation == op.Install {
		e.Version = Version{}
	}
}

// MarkOutcomeUnknown records that the open attempt's outcome could not be read. It stays open.
func (l *Ledger) MarkOutcomeUnknown(task, reason string, cause Cause) {
	entry := l.Find(task)
	entry.Last.State, entry.Last.Reason = Unknown, text.Line(reason, MaxReason)
	if entry.Last.Operation == op.Install {
		entry.State, entry.Reason = Unknown, entry.Last.Reason
	}
	l.record(Event{Cause: cause, Kind: string(Unknown), Task: task, Operation: entry.Last.Operation, Attempt: entry.Last.Number, Detail: reason})
}
