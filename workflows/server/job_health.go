package server

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// canProve reports whether the job, as far as it has got, can show that the server's changes are good.
func (j *job) canProve() bool {
	responsible := j.Slot.Batch > 0 || j.Run.Operation == cluster.Apply
	return j.Run.GuardsRollout && responsible && len(j.server.FailedSteps(j.Steps)) == 0
}

// mustBeHealthy reports whether all the server's instances must be healthy now, also those that were not before.
// That is so at the end of its changes, and as soon as it has redone a change that failed in an earlier run.
func (j *job) mustBeHealthy() bool {
	if !j.Run.Publishes || !j.canProve() {
		return false
	}
	failedBefore := j.server.UnverifiedRun != 0 && j.server.UnverifiedRun != j.Run.Number
	unfinished := slices.ContainsFunc(j.Statuses, func(s dag.Status) bool { return !s.IsFinal() || s == dag.Blocked })
	return failedBefore || j.Slot.Batch > 0 && !unfinished
}

// awaitHealth waits for the server's instances. If they do not come back, the job's changes have failed.
func (j *job) awaitHealth(ctx workflow.Context, all bool) error {
	mark := j.errand(protocol.PublisherRegister, false).Mark
	check := protocol.ServerHealthCheck{Cluster: j.server.Cluster, Desired: j.Run.Desired, Mark: mark, Since: workflow.Now(ctx), AllInstances: all}
	var last publish.Wait
	err := wf.Poll(ctx, &j.WaitingFor, func() (wait publish.Wait, err error) {
		last, err = wf.Execute(ctx, wf.Options("probe the services on "+j.server.Name), protocol.CheckServerHealth, check)
		return last, err
	})
	if err == nil || ctx.Err() != nil || last.Reason == "" || !j.Run.GuardsRollout {
		return err
	}
	j.failChanges(ctx, failure.Message(err))
	return failure.Permanent.Errorf("%s; fix or revert the change, and apply again", failure.Message(err))
}

// failChanges records that what the job has installed or updated does not work, so that the next apply runs it again.
// A task that cannot run again stays as it is. The server's UnprovenRun still makes the next apply check its health.
func (j *job) failChanges(ctx workflow.Context, reason string) {
	var tasks []string
	for i, step := range j.Steps {
		operation := j.StepStates[i].Op
		repeatable := operation == op.Update || operation == op.Install && step.OnChange != ""
		if j.Statuses[i] == dag.Completed && repeatable {
			j.server.FailChange(step.Task, reason, j.cause(ctx))
			tasks = append(tasks, step.Task)
		}
	}
	j.writeMarkers(ctx, tasks...)
}
