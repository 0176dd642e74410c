package ledger

import (
	"fmt"

	"github.com/slipway/slipway/internal/digest"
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
	// Vanished means that the host started the script, and has since lost its record.
	Vanished OutcomeKind = "vanished"
	// Unstartable means that the host could not take the task's files.
	Unstartable OutcomeKind = "unstartable"
	// Rejected means that Slipway found fault with what went into the script or came out of it.
	Rejected OutcomeKind = "rejected"
)

// Trouble is what a guard has found, beside a script that fails.
type Trouble string

// Rollback is how a rollback.sh ended. It is empty if none ran.
type Rollback string

// What a guard can say.
const (
	Unhealthy      Trouble  = "health"
	Unconfirmed    Trouble  = "unconfirmed"
	RolledBack     Rollback = "done"
	RollbackFailed Rollback = "failed"
)

// Outcome is the end of an attempt.
type Outcome struct {
	Kind     OutcomeKind `json:"kind"`
	ExitCode int         `json:"exit_code"`
	LogTail  string      `json:"log_tail,omitempty"`
	// Fault says why the attempt was rejected.
	Fault string `json:"fault,omitempty"`
	// Outputs names the blob with the task's outputs, if the script left any.
	Outputs digest.Digest `json:"outputs,omitempty"`
	// Cause and Rollback are set by a task's guard.
	Cause    Trouble  `json:"cause,omitempty"`
	Rollback Rollback `json:"rollback,omitempty"`
	// Sequels go by the attempt's followers. Those without one have not started, and never will.
	Sequels []Sequel `json:"sequels,omitempty"`
}

// Succeeded reports whether the script ran and exited with 0.
func (o Outcome) Succeeded() bool { return o.Kind == Exited && o.ExitCode == 0 }

func (o Outcome) state() State {
	switch {
	case o.Succeeded():
		return Completed
	case o.Kind == NotStarted:
		return Pending
	}
	return Failed
}

// Explain says why the attempt did not succeed.
func (o Outcome) Explain() string {
	reason := o.explainEnd()
	switch o.Cause {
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
	case Rejected:
		return o.Fault
	case Unstartable:
		return "the task's files could not be put on the host"
	}
	return string(o.Kind)
}
