package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// control keeps the effect of the commands pause, resume and cancel, and how much of it has been passed on.
// Its methods do not check whether a command is allowed. The inbox does that.
type control struct {
	info   *runInfo
	status *status

	state *protocol.Control
	// sentSeq is the Seq of the last state that has been passed on to the workflows that are at work for the run.
	sentSeq *int
	// cancelWork cancels the context of the run's steps. The run still waits for its servers, which stop by themselves.
	cancelWork workflow.CancelFunc
}

func (c *control) pause(ctx workflow.Context, command protocol.Command) {
	c.recordCommand(command)
	c.state.Paused = true
	c.info.record.State = cluster.Paused
	c.status.describe(ctx)
}

func (c *control) resume(ctx workflow.Context, command protocol.Command) {
	c.recordCommand(command)
	c.state.Resumes++
	c.status.describe(ctx)
}

// cancel does nothing the second time, so that the run remembers who cancelled it first.
func (c *control) cancel(ctx workflow.Context, command protocol.Command) {
	if c.state.Cancelled {
		return
	}
	c.recordCommand(command)
	c.state.Cancelled = true
	c.cancelWork()
	c.status.describe(ctx)
}

// recordCommand does what all three commands have in common. Each of them ends an earlier pause.
func (c *control) recordCommand(command protocol.Command) {
	c.state.Seq++
	c.state.By = wf.Requester(command.RequestedBy)
	c.state.Paused = false
	c.info.record.State = cluster.Running
}

// stopRollout tells the servers that no more of them may change. Only the first reason is kept.
func (c *control) stopRollout(reason string) {
	if c.state.RolloutStopped == "" {
		c.state.Seq++
		c.state.RolloutStopped = text.Line(reason, ledger.MaxReason)
	}
}

// awaitUnpaused blocks while the run is paused. It returns an error if ctx is cancelled, whether it had to wait or not.
func (c *control) awaitUnpaused(ctx workflow.Context) error {
	if err := workflow.Await(ctx, func() bool { return !c.state.Paused }); err != nil {
		return err
	}
	return ctx.Err()
}

func (c *control) isPausedOrCancelled() bool {
	return c.state.Paused || c.state.Cancelled
}

// hasUnsent reports whether the state has changed since it was last passed on.
func (c *control) hasUnsent() bool {
	return *c.sentSeq != c.state.Seq
}

func (c *control) lastSent() int {
	return *c.sentSeq
}

func (c *control) markSent(seq int) {
	*c.sentSeq = seq
}
