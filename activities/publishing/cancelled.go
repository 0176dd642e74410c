package publishing

import (
	"context"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *Activities) balance(ctx context.Context, order publish.BalancerRequest) (publish.Outcome, error) {
	if err := a.checkRun(ctx, order.Request); err != nil {
		return publish.Outcome{}, err
	}
	return a.balancers.Balance(ctx, order)
}

func (a *Activities) point(ctx context.Context, order publish.RecordRequest) (publish.Outcome, error) {
	if err := a.checkRun(ctx, order.Request); err != nil {
		return publish.Outcome{}, err
	}
	return a.zones.Point(ctx, order)
}

// checkRun refuses the order of a run that has been cancelled. The publisher's activities are not the run's,
// so Temporal does not cancel them, and one may have waited for a worker since before the cancel.
func (a *Activities) checkRun(ctx context.Context, order publish.Request) error {
	if order.RunWorkflowID == "" || order.DryRun {
		return nil
	}
	control, err := entity.RunControl(ctx, a.client, order.RunWorkflowID)
	if err != nil && !entity.IsNotFound(err) {
		return err
	}
	if control.Cancelled {
		return failure.Superseded.Errorf("left as it is, since the run was cancelled")
	}
	return nil
}
