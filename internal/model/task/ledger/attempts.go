package ledger

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Attempt is one execution of a script.
type Attempt struct {
	// Number counts the task's attempts at all operations.
	Number int `json:"number"`
	// ID names the attempt's folder on the host.
	ID        string    `json:"id"`
	Operation op.Op     `json:"operation"`
	State     State     `json:"state"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// ExitCode is nil unless the script has exited by itself.
	ExitCode *int     `json:"exit_code,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	LogTail  string   `json:"log_tail,omitempty"`
	Rollback Rollback `json:"rollback,omitempty"`
	// Local is true for an attempt that runs on the worker.
	Local bool `json:"local,omitempty"`
	// Version is what the attempt installs if it succeeds.
	Version
	// SeenOnHost is true once the host is known to have started an attempt that is still open.
	SeenOnHost bool `json:"seen_on_host,omitempty"`
	// Batch has the installs that may follow in the same activity. It is set only while the attempt is open.
	Batch []BatchedTask `json:"followers,omitempty"`
}

// FoundInstalled reports whether the attempt completed because the host had the task's marker, with no script run.
func (a Attempt) FoundInstalled() bool { return a.State == Completed && a.ExitCode == nil }

// isCompletedChange reports whether the attempt is an install or update that has completed.
func (a Attempt) isCompletedChange() bool {
	return a.Operation.IsInstallOrUpdate() && a.State == Completed
}

// attemptID returns TASK/NUMBER-NONCE, a stored format.
func attemptID(task string, number int, nonce string) string {
	return fmt.Sprintf("%s/%d-%s", task, number, nonce)
}

// taskOfAttemptID returns the name that the task had when the attempt started.
func taskOfAttemptID(id string) string {
	task, _, _ := strings.Cut(id, "/")
	return task
}

func numberOfAttemptID(id string) (int, error) {
	_, rest, _ := strings.Cut(id, "/")
	number, _, _ := strings.Cut(rest, "-")
	return strconv.Atoi(number)
}

// StartAttempt opens an attempt. The caller sets its Operation, Version, Local and Batch.
//
// nonce must differ between runs. An attempt's ID is its lock on the host, and must not be used again even after
// Temporal's database is restored from a backup, which makes the numbers repeat.
func (l *Ledger) StartAttempt(task, profile string, attempt Attempt, nonce string, cause Cause) {
	entry := l.Find(task)
	attempt.Number = entry.Last.Number + 1
	attempt.ID = attemptID(task, attempt.Number, nonce)
	attempt.State = Running
	attempt.StartedAt = cause.Time

	entry.Last = attempt
	entry.Operation = attempt.Operation
	entry.Profile = profile
	entry.setCause(cause)
	l.rememberOutputs(entry)
	if attempt.Operation == op.Install {
		entry.startInstall(cause.Time)
	}

	event := attemptEvent(EventStarted, task, attempt, "", cause)
	event.AttemptID = attempt.ID
	l.log(event)
}

func (e *Entry) startInstall(now time.Time) {
	// Installing over a completed task is a change, and counts as incomplete until it has succeeded.
	if e.State == Completed {
		e.Incomplete = true
	}
	e.Repeat = e.IgnoresMarker()
	e.resetInstall(Running, "")
	e.Attempts++
	e.StartedAt = now
}

// MarkOutcomeUnknown records that the open attempt's outcome could not be read. The attempt stays open.
func (l *Ledger) MarkOutcomeUnknown(task, reason string, cause Cause) {
	entry := l.Find(task)
	entry.Last.State = Unknown
	entry.Last.Reason = text.Line(reason, MaxReason)
	if entry.Last.Operation == op.Install {
		entry.setState(Unknown, entry.Last.Reason)
	}
	l.log(attemptEvent(string(Unknown), task, entry.Last, reason, cause))
}

// EndAttempt closes the open attempt, and records the batched tasks that ran after it. It returns the state that the
// attempt ended in, which is Unknown if the host has lost the attempt's folder. The attempt is closed even then.
func (l *Ledger) EndAttempt(task string, outcome Outcome, cause Cause) State {
	last := &l.Find(task).Last
	batch := last.Batch
	last.Batch = nil

	// cause.Time is when the whole batch had ended. This attempt ended earlier by the time that the others took.
	ended := cause.Time
	for _, result := range outcome.BatchResults {
		ended = ended.Add(-result.Duration)
	}
	if ended.After(last.StartedAt) {
		cause.Time = ended
	}

	state := l.recordOutcome(task, outcome, cause)
	l.recordBatch(batch, outcome.BatchResults, cause)
	return state
}

// recordOutcome is EndAttempt without the batch.
func (l *Ledger) recordOutcome(task string, outcome Outcome, cause Cause) State {
	entry := l.Find(task)
	if outcome.Kind == NotStarted && entry.Last.SeenOnHost {
		outcome.Kind = Vanished
	}
	entry.Last.end(outcome, cause.Time)

	// The attempt itself is recorded as failed, because an attempt that is unknown counts as open.
	state := entry.Last.State
	if outcome.Kind == FolderLost {
		state = Unknown
	}
	detail := entry.Last.Reason
	if outcome.Succeeded() {
		detail = "in " + text.Duration(entry.Last.EndedAt.Sub(entry.Last.StartedAt)).String()
	}
	l.log(attemptEvent(string(state), task, entry.Last, detail, cause))

	if state == Completed && outcome.Outputs != "" {
		entry.Outputs = outcome.Outputs
	}
	entry.updateInstallState()
	entry.updateWhatHostHas(outcome)
	// A successful change has copied the facts to the entry. Dropping the attempt's copy keeps the ledger small.
	entry.Last.Facts = ""

	if state == Completed && entry.Last.Operation == op.Delete {
		l.remove(task)
	}
	return state
}

func (a *Attempt) end(outcome Outcome, now time.Time) {
	a.State = outcome.attemptState()
	a.Reason = text.Line(outcome.Explain(), MaxReason)
	a.EndedAt = now
	a.SeenOnHost = false
	a.Rollback = outcome.Rollback
	if outcome.Kind == Exited {
		a.ExitCode = new(outcome.ExitCode)
	}
	if !outcome.Succeeded() {
		a.LogTail = text.Tail(outcome.LogTail, MaxTailLines, MaxTailBytes)
	}
}

// updateInstallState carries the end of the last attempt over to the entry's state and version, for the operations
// that affect them.
func (e *Entry) updateInstallState() {
	last := e.Last
	switch {
	case last.Operation == op.Install && last.State == Pending:
		// The script never started, so the attempt does not count.
		e.resetInstall(Pending, "")
		e.Attempts--
	case last.Operation == op.Install:
		e.setState(last.State, last.Reason)
		e.EndedAt = last.EndedAt
		e.Version = last.Version
	case last.Operation == op.Update && last.State == Completed && e.State == Completed:
		e.Version = last.Version
		e.Outdated = false
	case last.Operation == op.Reinstall && last.State == Completed:
		e.resetInstall(Pending, "")
	case last.Operation == op.Reinstall && last.State == Failed:
		// A task that is partly removed is not installed.
		e.resetInstall(Failed, "reinstall: "+last.Reason)
	}
}

// updateWhatHostHas records how much is still known about the version on the host. It runs after updateInstallState.
func (e *Entry) updateWhatHostHas(outcome Outcome) {
	operation := e.Last.Operation
	if !operation.IsInstallOrUpdate() && !operation.Uninstalls() {
		return
	}

	isInstalled := e.State == Completed || e.WasCompleted()
	switch {
	case outcome.Kind == AlreadyInstalled:
		// No script ran, so the host has whatever its marker says.
		e.Attempts--
		e.Version = Version{Content: outcome.MarkerContent}
		e.Incomplete = outcome.MarkerContent == IncompleteContent
	case operation == op.Reinstall && e.Last.State != Pending:
		e.Incomplete = false
		e.Repeat = true
	case outcome.Succeeded() && e.State == Completed:
		e.Incomplete = false
		e.Repeat = false
	case !outcome.Succeeded() && isInstalled && outcome.mayHaveChangedHost():
		e.Incomplete = true
	}

	// An update cannot have installed a task that was not installed, however it ended.
	isUpdateOfNothing := operation == op.Update && !isInstalled
	if outcome.Kind == FolderLost && !isUpdateOfNothing {
		e.setState(Unknown, e.Last.Reason)
		if operation == op.Install {
			e.Version = Version{}
		}
	}
}
