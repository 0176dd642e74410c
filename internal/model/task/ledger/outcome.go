package ledger

import (
	"fmt"

	"github.com/slipway/slipway/internal/base/digest"
)

// OutcomeKind is how an attempt ended. The scripts in activities/ssh write these words on the host.
type OutcomeKind string

// The ways in which an attempt ends.
const (
	// Exited means that the script ended by itself, with any exit code.
	Exited OutcomeKind = "exited"
	// TimedOut means that the host killed the script at the task's timeout.
	TimedOut OutcomeKind = "timeout"
	// Cancelled means that the host killed the script because a worker asked it to.
	Cancelled OutcomeKind = "cancelled"
	// Rebooted means that the host rebooted during a task that does not have reboot: true.
	Rebooted OutcomeKind = "rebooted"
	// NotRebooted means that the script of a task with reboot: true exited with 0, and no reboot came.
	NotRebooted OutcomeKind = "not_rebooted"
	// Killed means that the script's supervisor died without leaving an exit marker.
	Killed OutcomeKind = "killed"
	// NotStarted means that the script never ran, and never will under this attempt's ID.
	NotStarted OutcomeKind = "not_started"
	// FolderLost means that the attempt's folder is gone. Its script may have run, and is not running.
	FolderLost OutcomeKind = "folder_lost"
	// Vanished is a NotStarted for an attempt that was seen to start. Hosts report that as FolderLost, but recorded
	// histories have it in this form, which counts as a failure.
	Vanished OutcomeKind = "vanished"
	// AlreadyInstalled means that the host did not start an install, because it has the task's completion marker.
	AlreadyInstalled OutcomeKind = "installed"
	// Busy means that the host did not start the script, because an earlier attempt at the task is still running.
	Busy OutcomeKind = "busy"
	// UploadFailed means that the task's files could not be put on the host.
	UploadFailed OutcomeKind = "unstartable"
	// Rejected means that the worker found an error in what was to go into the script, such as a template, or in
	// what came out of it, such as an output that is too large.
	Rejected OutcomeKind = "rejected"
)

// GuardFailure is a check after the script that has failed. A task's guard is its health check, its rollback.sh and
// the confirmation that the host can still be reached.
type GuardFailure string

// The checks that can fail.
const (
	// Unhealthy means that the task's health check failed.
	Unhealthy GuardFailure = "health"
	// Unconfirmed means that no worker logged in over a new connection in time.
	Unconfirmed GuardFailure = "unconfirmed"
)

// Rollback is how a rollback.sh ended. It is empty if none ran.
type Rollback string

// The ways in which a rollback ends.
const (
	RolledBack     Rollback = "done"
	RollbackFailed Rollback = "failed"
)

// Outcome is the end of an attempt, as the RunScript activity reports it.
type Outcome struct {
	Kind     OutcomeKind `json:"kind"`
	ExitCode int         `json:"exit_code"`
	LogTail  string      `json:"log_tail,omitempty"`
	// RejectReason is set if the kind is Rejected.
	RejectReason string `json:"fault,omitempty"`
	// Outputs names the blob with the task's outputs, if the script left any.
	Outputs digest.Digest `json:"outputs,omitempty"`
	// MarkerContent is what the completion marker says, if the kind is AlreadyInstalled.
	MarkerContent digest.Digest `json:"marked,omitempty"`
	// HostChanged is true if the host may have changed although the kind does not imply it: by the task's uploads, or
	// by a script whose outputs were rejected.
	HostChanged  bool         `json:"touched,omitempty"`
	GuardFailure GuardFailure `json:"cause,omitempty"`
	Rollback     Rollback     `json:"rollback,omitempty"`
	// BatchResults are in the order of the attempt's batch. The tasks that have no result have not started, and never
	// will under their reserved IDs.
	BatchResults []BatchedResult `json:"sequels,omitempty"`
}

// Succeeded reports whether the script ran and exited with 0.
func (o Outcome) Succeeded() bool { return o.Kind == Exited && o.ExitCode == 0 }

func (o Outcome) attemptState() State {
	switch {
	case o.Succeeded(), o.Kind == AlreadyInstalled:
		return Completed
	case o.Kind == NotStarted:
		return Pending
	default:
		return Failed
	}
}

// mayHaveChangedHost is false only if the attempt is known to have done nothing.
func (o Outcome) mayHaveChangedHost() bool {
	switch o.Kind {
	case NotStarted, UploadFailed, Rejected, Busy:
		return o.HostChanged
	default:
		return true
	}
}

// Explain says why the attempt did not succeed. It is empty for one that did.
func (o Outcome) Explain() string {
	reason := o.explainKind()
	switch o.GuardFailure {
	case Unhealthy:
		reason = "its health check failed, with " + reason
	case Unconfirmed:
		reason = "no worker got in over a new connection within confirm_timeout"
	}
	switch o.Rollback {
	case RolledBack:
		reason += "; rolled back"
	case RollbackFailed:
		reason += "; its rollback failed too"
	}
	return reason
}

func (o Outcome) explainKind() string {
	const workDirHint = "; is ssh.work_dir on a disk that lasts?"
	switch o.Kind {
	case Exited:
		if o.ExitCode == 0 {
			return ""
		}
		return fmt.Sprintf("exit status %d", o.ExitCode)
	case TimedOut:
		return "killed at its timeout"
	case Cancelled:
		return "cancelled"
	case Rebooted:
		return "the host rebooted while the script ran"
	case NotRebooted:
		return "the host did not reboot within reboot_timeout"
	case Killed:
		return "the script ended without an exit status; it was killed, or the host's disk is full"
	case NotStarted:
		return "the script never started"
	case Vanished:
		return "the script started, but the host has lost its record" + workDirHint
	case FolderLost:
		return "the attempt's folder has vanished from the host, so its outcome is unknown" + workDirHint
	case AlreadyInstalled:
		return "not run, since the host has its completion marker"
	case Busy:
		return "not run, since an earlier attempt is still running on the host; apply again once it has ended"
	case Rejected:
		return o.RejectReason
	case UploadFailed:
		return "the task's files could not be put on the host"
	}
	return string(o.Kind)
}
