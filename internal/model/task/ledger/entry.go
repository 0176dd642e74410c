package ledger

import (
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// State is where a task, or an attempt, stands on a server.
type State string

// The states.
const (
	Pending   State = "pending"
	Running   State = "running"
	Completed State = "completed"
	Failed    State = "failed"
	Blocked   State = "blocked"
	Unknown   State = "unknown"
)

// Entry is the record of one task.
type Entry struct {
	Task string `json:"name"`
	// State, Attempts, the times and Reason are about installing the task. Attempts counts over all runs.
	State     State     `json:"state"`
	Attempts  int       `json:"attempts"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Reason    string    `json:"reason,omitempty"`
	// These five are about whatever was last done to the entry.
	Operation   op.Op  `json:"operation"`
	Profile     string `json:"profile"`
	Run         int    `json:"run,omitempty"`
	RequestedBy string `json:"requested_by,omitempty"`
	Source      Source `json:"source,omitempty"`
	// Last is the last attempt at any operation.
	Last Attempt `json:"last_attempt,omitzero"`
	// Outdated is true for a completed task that has changed since; Dropped, for one that has left the spec.
	Outdated bool `json:"outdated,omitempty"`
	Dropped  bool `json:"dropped,omitempty"`
	// Incomplete is true after a change that did not succeed. The host may then have any mix of versions.
	Incomplete bool `json:"incomplete,omitempty"`
	// Repeat is true while an install has been asked for although the host may have the task's completion marker.
	Repeat bool `json:"repeat,omitempty"`
	// MarkedAs is the task's former name, until its completion marker has been moved to the present one.
	MarkedAs string `json:"marked_as,omitempty"`
	// Version is what is installed. Outputs names the blob with what the task has produced.
	Version
	Outputs digest.Digest `json:"outputs,omitempty"`
	Origin  Origin        `json:"origin,omitzero"`
}

// Version tells whether a task has changed.
type Version struct {
	// Content stands for the files and plain parameters; Inputs is a keyed hash of the rest.
	Content digest.Digest `json:"content,omitempty"`
	Inputs  digest.Digest `json:"inputs,omitempty"`
	// Facts are those that the task has read of its server.
	Facts facts.Snapshot `json:"facts,omitempty"`
	// RecoveredFrom is the attempt in whose folder a recovery has found Inputs and Facts.
	RecoveredFrom string `json:"recovered_from,omitempty"`
}

// Origin is the last plan that listed a task. It keeps the task's files stored after it has left the spec.
type Origin struct {
	Desired     digest.Digest `json:"plan"`
	Credentials digest.Digest `json:"credentials,omitempty"`
	// Task is an index into the plan's tasks, and Listed is that task's content.
	Task    int           `json:"task"`
	Content digest.Digest `json:"listed"`
}

// Attempt is one execution of a script.
type Attempt struct {
	// Number counts attempts at all operations. ID names the attempt's folder on the host.
	Number    int       `json:"number"`
	ID        string    `json:"id"`
	Operation op.Op     `json:"operation"`
	State     State     `json:"state"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	ExitCode  *int      `json:"exit_code,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	LogTail   string    `json:"log_tail,omitempty"`
	Rollback  Rollback  `json:"rollback,omitempty"`
	Local     bool      `json:"local,omitempty"`
	Version
	// SeenOnHost is true once the host is known to have started an attempt that is still open.
	SeenOnHost bool `json:"seen_on_host,omitempty"`
	// Batch are set while it is open.
	Batch []BatchedTask `json:"followers,omitempty"`
}

// FoundInstalled reports whether the attempt is completed by the host's marker, with no script run.
func (a Attempt) FoundInstalled() bool { return a.State == Completed && a.ExitCode == nil }

// HasOpenAttempt reports whether the last attempt's outcome has yet to be read from the host.
func (e Entry) HasOpenAttempt() bool { return e.Last.State == Running || e.Last.State == Unknown }

// IsUnverified reports whether the task is unknown for want of proof, and not for an outcome that has yet to be read.
func (e Entry) IsUnverified() bool { return e.State == Unknown && !e.HasOpenAttempt() }

// IsAdopted reports whether the task is completed by an install that this ledger has not seen, so that its outputs
// may be missing. An install that succeeds leaves no reason.
func (e Entry) IsAdopted() bool { return e.State == Completed && (e.Reason != "" || e.Attempts == 0) }

// HasRun reports whether the task may have left anything on the host.
func (e Entry) HasRun() bool {
	return e.Last.Number > 0 || e.State == Completed || e.State == Failed || e.State == Unknown
}

func pending(task string) Entry {
	return Entry{Task: task, State: Pending, Operation: op.Install, Profile: taskdir.DefaultProfile}
}

func (e *Entry) touch(cause Cause) {
	e.Run, e.RequestedBy, e.Source = cause.Run, cause.RequestedBy, cause.Source
}

// uninstall keeps the counts, so that attempt numbers go on rising.
func (e *Entry) uninstall(state State, reason string) {
	e.State, e.Reason, e.Version, e.Outputs, e.Outdated = state, reason, Version{}, "", false
	e.StartedAt, e.EndedAt = time.Time{}, time.Time{}
}
