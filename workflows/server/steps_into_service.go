package server

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol/failure"
)

// uncordonWhenReady waits until a drained node is ready, and lets pods back onto it. A node on which a task has failed
// stays cordoned, until an apply succeeds there.
func (j *job) uncordonWhenReady(ctx workflow.Context) error {
	// A new machine is not ready before all its tasks have run.
	isUnfinished := j.machine.IsNew() && !j.tasks.Steps.AreFinal()
	if !j.node.NeedsUncordon() || !j.tasks.Steps.AreSucceeding() || isUnfinished {
		return nil
	}

	if err := j.node.AwaitReady(ctx); err != nil {
		// With one node missing, the rollout must not take down another.
		j.progress.StopsRollout = ctx.Err() == nil
		return err
	}
	return j.node.Uncordon(ctx)
}

// registerWhenHealthy waits until the server is healthy and gets clients again, so that the next server does not
// leave too early. A server on which a task has failed stays deregistered until the run ends. The publisher then
// judges it by its health checks, like any other.
func (j *job) registerWhenHealthy(ctx workflow.Context) error {
	if !j.tasks.Steps.AreSucceeding() {
		return nil
	}
	if err := runSteps(ctx, j.awaitHealthy, j.traffic.Register); err != nil {
		return err
	}
	if j.canVerifyChanges() {
		j.state.UnverifiedRun = 0
	}
	return nil
}

// awaitHealthy waits for the server's health checks. If they do not pass, the job's changes count as failed.
func (j *job) awaitHealthy(ctx workflow.Context) error {
	allInstances := j.mustAllInstancesBeHealthy()
	needsCheck := j.traffic.IsDeregistered() || allInstances
	// After an uninstall, a service that does not come back is what the operator has asked for.
	if !needsCheck || j.tasks.Steps.OnlyUninstall() {
		return nil
	}

	unhealthy, err := j.traffic.AwaitHealthy(ctx, allInstances)
	if err == nil {
		return nil
	}
	if !unhealthy || ctx.Err() != nil || !j.env.Run.GuardsRollout {
		return err
	}

	// A task that cannot be run again stays completed. UnverifiedRun still makes the next apply check the health.
	j.tasks.Runner.FailChanges(ctx, failure.Message(err))
	return failure.Permanent.Errorf("%s; fix or revert the change, and apply again", failure.Message(err))
}

// canVerifyChanges reports whether the job, as far as it has got, can show that the server's changes work. It cannot
// while a change that failed earlier has yet to be made again.
func (j *job) canVerifyChanges() bool {
	isResponsible := j.slot.LastBatch() > 0 || j.env.IsApply()
	hasFailedChanges := len(j.state.FailedSteps(j.progress.Steps)) > 0
	return j.env.Run.GuardsRollout && isResponsible && !hasFailedChanges
}

// mustAllInstancesBeHealthy reports whether even the instances that were unhealthy before must be healthy now. That is
// so at the end of the server's changes, and as soon as it has redone a change that failed in an earlier run.
func (j *job) mustAllInstancesBeHealthy() bool {
	if !j.env.Run.Publishes || !j.canVerifyChanges() {
		return false
	}

	failedInEarlierRun := j.state.UnverifiedRun != 0 && j.state.UnverifiedRun != j.env.Run.Number
	hasRunAllTasks := j.tasks.Steps.AreFinal() && !j.tasks.Steps.AnyBlocked()
	hasFinishedChanges := j.slot.LastBatch() > 0 && hasRunAllTasks
	return failedInEarlierRun || hasFinishedChanges
}
