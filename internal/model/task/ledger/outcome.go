package ledger

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
)

// OutcomeKind is how an attempt ended, as far as its host knows.
type OutcomeKind string

// The ways in which an attempt ends.
const (
	Exited    OutcomeKind = "exited"
	TimedOut  OutcomeKind = "timeout"
	Cancelled OutcomeKind = "cancelled"
	Rebooted  OutcomeKind = "rebooted"
	// NotRebooted means that the script of a task with reboot: true exited with 0, and no reboot came.
	NotRebooted OutcomeKind = "not_rebooted"
	// Killed means that the script's supervisor died without leaving an exit marker.
	Killed OutcomeKind = "killed"
	// NotStarted means that the script never ran, and now never will under this ID.
	NotStarted OutcomeKind = "not_started"
	// FolderLost means that the attempt's folder is gone. Its script may have run, and is not running now.
	FolderLost OutcomeKind = "folder_lost"
	// Vanished is how recorded histories have a lost folder, which they took for a failure.
	Vanished OutcomeKind = "vanished"
	// AlreadyInstalled means that the host did not start an install, since it has the task's completion marker.
	AlreadyInstalled OutcomeKind = "installed"
	// Busy means that the host did not start the script, since an earlier attempt at the task still runs.
	Busy OutcomeKind = "busy"
	// UploadFailed means that the host could not take the task's files.
	UploadFailed OutcomeKind = "unstartable"
	// Rejected means that Slipway found fault with what went into the script or came out of it.
	Rejected OutcomeKind = "rejected"
)

// GuardFailure is what a guard has found, beside a script that fails.
type GuardFailure string

// Rollback is how a rollback.sh ended. It is empty if none ran.
type Rollback string

// What a guard can say.
const (
	Unhealthy      GuardFailure = "health"
	Unconfirmed    GuardFailure = "unconfirmed"
	RolledBack     Rollback     = "done"
	RollbackFailed Rollback     = "failed"
)

// Outcome is the end of an attempt.
type Outcome struct {
	Kind     OutcomeKind `json:"kind"`
	ExitCode int         `json:"exit_code"`
	LogTail  string      `json:"log_tail,omitempty"`
	// RejectReason says why the attempt was rejected.
	RejectReason string `json:"fault,omitempty"`
	// Outputs names the blob with the task's outputs, if the script left any.
	Outputs digest.Digest `json:"outputs,omitempty"`
	// MarkerContent is the content in the marker of a task that was found Installed.
	MarkerContent digest.Digest `json:"marked,omitempty"`
	// HostChanged is true if the host may have changed though the kind does not say so: by uploads, or by a script
	// whose outputs were rejected.
	HostChanged bool `json:"touched,omitempty"`
	// GuardFailure and Rollback are set by a task's guard.
	GuardFailure GuardFailure `json:"cause,omitempty"`
	Rollback     Rollback     `json:"rollback,omitempty"`
	// BatchResults go by the attempt's followers. Those without one have not started, and never will.
	BatchResults []BatchedResult `json:"sequels,omitempty"`
}

// Succeeded reports whether the script ran and exited with 0.
func (o Outcome) Succeeded() bool { return o.Kind == Exited && o.ExitCode == 0 }

func (o Outcome) state() State {
	switch {
	case o.Succeeded(), o.Kind == AlreadyInstalled:
		return Completed
	case o.Kind == NotStarted:
		return Pending
	}
	return Failed
}

// mayHaveChangedHost is false only if the attempt is known to have done nothing.
func (o Outcome) mayHaveChangedHost() bool {
	return o.HostChanged || !slices.Contains([]OutcomeKind{NotStarted, UploadFailed, Rejected, Busy}, o.Kind)
}

// Explain says why the attempt did not succeed.
func (o Outcome) Explain() string {
	reason := o.explainEnd()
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

func (o Outcome) explainEnd() string {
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
		return "the script started, but the host has lost its record; is ssh.work_dir on a disk that lasts?"
	case FolderLost:
		return "the attempt's folder has vanished from the host, so its outcome is unknown; is ssh.work_dir on a disk that lasts?"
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
