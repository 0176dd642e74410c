package run

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// approvalTimeout keeps a run that nobody answers from holding the cluster for ever.
const approvalTimeout = 24 * time.Hour

// approval waits for someone to approve a plan that destroys something. The CLI asks before it starts a run, so this is
// for runs that other clients start.
type approval struct {
	info   *runInfo
	status *status
	events *eventEmitter

	isAwaited bool
}

// await blocks until the run's plan is approved, the timeout has passed, or ctx is cancelled.
func (a *approval) await(ctx workflow.Context) error {
	var approved bool
	var err error

	a.isAwaited = true
	a.status.startWaiting("slipway approve, or the signal approve, since it would " + a.info.plan.Unapproved)
	a.status.showPhaseWhile(ctx, protocol.PhaseApproval, func() {
		a.events.emit(ctx, "waiting")
		approved, err = workflow.AwaitWithTimeout(ctx, approvalTimeout, func() bool {
			return a.info.record.ApprovedBy != ""
		})
	})
	a.status.stopWaiting()
	a.isAwaited = false

	if err != nil {
		return err
	}
	if !approved {
		return failure.Permanent.Errorf("nobody approved it within %s; start it again, and run slipway approve",
			text.Duration(approvalTimeout))
	}
	return nil
}

// validate refuses an approval that is not of the plan that the run is waiting with.
// In particular, one that comes before there is a plan to look at approves nothing.
func (a *approval) validate(command protocol.Command) error {
	number := a.info.record.Number
	if !a.isAwaited {
		return failure.Permanent.Errorf("run %d is not waiting for an approval; see slipway status", number)
	}

	awaited := a.info.plan.ChangeSet
	if command.Plan != "" && command.Plan != awaited {
		return failure.Permanent.Errorf("nothing was approved: the approval is of plan %s, but run %d is waiting with "+
			"plan %s; run slipway approve to see that plan", command.Plan, number, awaited)
	}
	return nil
}

func (a *approval) approve(_ workflow.Context, command protocol.Command) {
	a.info.record.ApprovedBy = wf.Requester(command.RequestedBy)
}
