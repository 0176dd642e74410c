package server

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/workflows/server/slot"
)

// taskRollout implements tasks.Rollout. It takes the server out of service before a task changes something that is in
// use, and returns it to service whenever its tasks have to wait for other servers.
type taskRollout struct {
	job *job
}

// Admit requests a slot if the server has none. With a slot, it takes the server out of service.
func (r taskRollout) Admit(ctx workflow.Context, task dag.Step) bool {
	j := r.job
	if !j.slot.IsHeld() {
		r.requestSlot()
		return false
	}
	if j.tasks.Steps.IsStopped() {
		return false
	}

	if err := runSteps(ctx, r.takeOutOfService(task)...); err != nil {
		r.stopTasks(ctx, err)
		return false
	}
	return true
}

func (r taskRollout) requestSlot() {
	j := r.job
	stopReason := j.progress.Control.RolloutStopped
	if stopReason != "" {
		j.tasks.Steps.Stop(stopReason)
		return
	}
	if !j.slot.IsRequested() {
		j.joinRollout()
		j.slot.Request()
	}
}

// takeOutOfService returns the steps that come before a task. The node is drained only for a task that asks for it.
func (r taskRollout) takeOutOfService(task dag.Step) []step {
	j := r.job
	maintenance := j.node.NewMaintenance()
	if !task.Drain || !j.state.HasJoined() {
		return []step{j.deregister(maintenance)}
	}
	return []step{
		j.beginDisruption(maintenance),
		onFailure(j.stopRolloutAtNode(maintenance),
			maintenance.CheckQuorum,
			j.deregister(maintenance),
			maintenance.Drain,
		),
	}
}

// OnIdle returns the server to service and releases its slot, which the servers that it waits for may need.
func (r taskRollout) OnIdle(ctx workflow.Context) {
	j := r.job
	if !j.slot.IsHeld() || j.progress.StopsRollout {
		return
	}

	if err := runSteps(ctx, j.uncordonWhenReady, j.registerWhenHealthy); err != nil {
		r.stopTasks(ctx, err)
		return
	}
	j.slot.Release()
}

// stopTasks fails the job if the server could not be taken out of service or returned to it. After a cancel there is
// nothing to do, since the tasks stop anyway.
func (r taskRollout) stopTasks(ctx workflow.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	r.job.recordError(err)
	r.job.tasks.Steps.Stop(r.job.progress.Error)
}

// Stop makes the job's last report stop the run's rollout.
func (r taskRollout) Stop() {
	r.job.progress.StopsRollout = true
}

// WaitingFor describes the wait for a slot.
func (r taskRollout) WaitingFor() string {
	if r.job.slot.IsRequested() {
		return slot.WaitingFor
	}
	return ""
}

// Batch returns the batch of the server's last slot, which changes when the run grants another.
func (r taskRollout) Batch() int {
	return r.job.slot.LastBatch()
}
