package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
)

// The updates with which an operator steers a run. Each takes a Command and returns a CommandResult.
//
// A command that cannot be carried out is refused with a message for the operator. The failure's kind is
// failure.RunEnded if the run has ended, and failure.Permanent otherwise.
//
// Pause, resume and cancel answer once the command has been signalled to every Server and Converge workflow that is at
// work for the run. Pause and cancel also wait until the servers have handled it, so no script starts after the answer.
// That takes only a worker for MainQueue, so steering a run does not carry out any of its changes.
const (
	PauseUpdate   = "pause"
	ResumeUpdate  = "resume"
	CancelUpdate  = "cancel"
	ApproveUpdate = "approve"
)

// The same commands as signals, for clients that cannot send updates or need no answer. Each takes an optional Command.
// A signal that cannot be carried out is dropped.
const (
	PauseSignal   = "pause"
	ResumeSignal  = "resume"
	CancelSignal  = "cancel"
	ApproveSignal = "approve"
)

// ControlQuery asks a Run workflow for its Control.
const ControlQuery = "control"

// Command is the payload of the updates and signals with which an operator steers a run.
type Command struct {
	RequestedBy string `json:"requested_by"`
	// Plan makes an approval count only for the change set with this digest. If it is empty, the approval counts for
	// whichever change set the run is waiting with.
	Plan digest.Digest `json:"plan,omitempty"`
}

// CommandResult is the state of a run after it has carried out a command.
type CommandResult struct {
	Run int `json:"run"`
	// State stays cluster.Running after a cancel until the run has ended. Control.Cancelled is set at once.
	State      cluster.RunState `json:"state"`
	Phase      Phase            `json:"phase"`
	Control    Control          `json:"control"`
	ApprovedBy string           `json:"approved_by,omitempty"`
}

// Control is the combined effect of the commands that a run has received. The run sends it whole to its servers and to
// its Converge workflow, so a receiver needs only the one with the highest Seq.
type Control struct {
	// Seq rises with every change.
	Seq       int  `json:"seq"`
	Paused    bool `json:"paused,omitempty"`
	Cancelled bool `json:"cancelled,omitempty"`
	// Resumes counts the resume commands. Each one also retries the tasks that have paused on an error.
	Resumes int `json:"resumes,omitempty"`
	// By is who gave the last command.
	By string `json:"by,omitempty"`
	// RolloutStopped says why no more running servers may change.
	RolloutStopped string `json:"rollout_stopped,omitempty"`
}
