package run

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const maxErrorLength = 2000

// outcome decides whether a run has succeeded, failed or been cancelled.
type outcome struct {
	info    *runInfo
	control *control

	// err is the first error of any step. The failure of a server is no such error, and is counted in the totals.
	err error
}

func (o *outcome) noteError(err error) {
	if o.err == nil {
		o.err = err
	}
}

// decide sets the run's final state from everything that has happened so far.
func (o *outcome) decide(ctx workflow.Context) error {
	if o.err == nil {
		o.err = o.checkOutdatedTasks(ctx)
	}
	o.setState(ctx, o.err)
	return nil
}

// checkOutdatedTasks fails an apply whose only fault is that it has left tasks outdated. It comes last, since such a
// task has harmed no server, and must stop neither the rollout nor the publication.
func (o *outcome) checkOutdatedTasks(ctx workflow.Context) error {
	totals := o.info.record.Totals
	isOnlyFault := totals.Outdated > 0 && totals.FailedServers == 0
	if o.info.request.Operation != cluster.Apply || !isOnlyFault {
		return nil
	}
	if !wf.HasChange(ctx, "outdated-tasks-fail") {
		return nil
	}
	return failure.Permanent.Wrap(changeset.OutdatedError(totals.Outdated))
}

// setState ends the run with an error, or with none. From then on the run refuses commands.
func (o *outcome) setState(ctx workflow.Context, err error) {
	record := o.info.record
	record.EndedAt = workflow.Now(ctx)

	switch {
	case err == nil && record.Totals.FailedServers == 0:
		// A cancel that came too late to stop anything leaves the run a success.
		record.State = cluster.Succeeded
	case o.control.state.Cancelled:
		record.State = cluster.Cancelled
		record.Error = "cancelled by " + o.control.state.By
	default:
		record.State = cluster.Failed
		record.Error = o.explainFailure(err)
	}
}

func (o *outcome) explainFailure(err error) string {
	if err != nil {
		return text.Line(failure.Message(err), maxErrorLength)
	}
	if o.control.state.RolloutStopped != "" {
		return o.control.state.RolloutStopped
	}

	totals := o.info.record.Totals
	return fmt.Sprintf("%d of %s failed", totals.FailedServers, text.Count(totals.Servers, "server"))
}
