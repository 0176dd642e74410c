package server

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// ownsMachine reports whether the server may have a machine at Hetzner that is the cluster's to delete.
func (j *job) ownsMachine() bool {
	return j.machine.MayExist() && !j.machine.IsGone()
}

// usesExistingHost reports whether the server is a host that Slipway did not create, and has put files on.
func (j *job) usesExistingHost() bool {
	return !j.machine.MayExist() && j.host.HasFiles()
}

// logMachineNotOwned is for a machine that has lost the cluster's labels. A destroy only forgets such a machine.
func (j *job) logMachineNotOwned(ctx workflow.Context) error {
	j.logEvent(ctx, fmt.Sprintf("forgotten; server %d is not the cluster's, and stays", j.state.HetznerID))
	return nil
}

// releaseHost stops what Slipway has running on an existing host, and removes its files. A failure is only a warning,
// because a host that is gone for good must not keep its cluster from being destroyed.
func (j *job) releaseHost(ctx workflow.Context) error {
	err := runSteps(ctx, j.tasks.Runner.StopOpenAttempts, j.resetNode, j.host.RemoveFiles)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		j.warn(j.state.Dir + " is still on the host; remove it by hand (" + failure.Message(err) + ")")
	}
	j.logEvent(ctx, "forgotten; the host and what its tasks installed stay")
	return nil
}

func (j *job) resetNode(ctx workflow.Context) error {
	j.node.Reset(ctx, j.state.Target(), jobenv.Briefly(j.host.RetryPolicy()))
	return nil
}

// markRemoved lets the workflow end, once the job has reported.
func (j *job) markRemoved(workflow.Context) error {
	j.state.Removed = true
	return nil
}
