package server

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
)

// startApply is the start of an apply to a selected server. It marks the server's setup as incomplete, which
// setUpGuest reverses, so that the next plan knows if this apply does not get that far.
func (j *job) startApply(ctx workflow.Context) error {
	if err := runSteps(ctx, j.trackTasks, j.followDrainingState); err != nil {
		return err
	}
	if j.env.Run.Operation != cluster.Task {
		j.state.SetupIncomplete = true
	}
	return nil
}

// trackTasks makes the ledger list the job's tasks, so that the status shows them from the start. For the same reason
// it marks a Hetzner server that has never been requested as absent.
func (j *job) trackTasks(ctx workflow.Context) error {
	j.tasks.Planner.Track(ctx)
	if j.env.IsHetzner() && !j.machine.MayExist() {
		j.machine.SetState(protocol.ProviderAbsent)
	}
	return nil
}

// skipTasks is for an operation that runs none of the tasks.
func (j *job) skipTasks(workflow.Context) error {
	j.tasks.Planner.SkipAll()
	return nil
}

// reportAddress reports whether the server has an address, for the sake of the servers that wait for it.
func (j *job) reportAddress(workflow.Context) error {
	if j.state.PublicIP != "" || j.state.PrivateIP != "" {
		j.progress.AddressStatus = dag.Completed
	} else {
		j.progress.AddressStatus = dag.NotRun
	}
	return nil
}

// planTasks reports the address, decides what to do about each task, and joins the rollout if a task needs that.
//
// It comes after the machine's steps, since a new machine has no tasks installed. It comes before the connection, so
// that a host that is down does not hold up the servers that only need its completed tasks.
func (j *job) planTasks(ctx workflow.Context) error {
	if err := j.reportAddress(ctx); err != nil {
		return err
	}
	j.tasks.Planner.DecideAll()
	j.joinRollout()
	return nil
}

// runTasks runs the tasks until no more can run. Their failures are in their statuses, and are not returned.
func (j *job) runTasks(ctx workflow.Context) error {
	j.progress.TasksStarted = true
	j.tasks.Runner.Run(ctx)
	return nil
}
