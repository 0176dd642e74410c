package publishing

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/publishing/balancer"
	"github.com/slipway/slipway/activities/publishing/dns"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// reconciler has the two activities that write to providers.
type reconciler struct {
	client    client.Client
	balancers balancer.Reconciler
	records   dns.Reconciler
}

func (r reconciler) reconcileBalancer(ctx context.Context, request publish.BalancerRequest) (publish.Outcome, error) {
	if err := r.checkNotCancelled(ctx, request.Request); err != nil {
		return publish.Outcome{}, err
	}
	return r.balancers.Reconcile(ctx, request)
}

func (r reconciler) reconcileRecord(ctx context.Context, request publish.RecordRequest) (publish.Outcome, error) {
	if err := r.checkNotCancelled(ctx, request.Request); err != nil {
		return publish.Outcome{}, err
	}
	return r.records.Reconcile(ctx, request)
}

// checkNotCancelled refuses to write for a run that has been cancelled. These activities belong to the publisher and
// not to the run, so Temporal does not cancel them, and one may have been waiting for a worker since before the cancel.
func (r reconciler) checkNotCancelled(ctx context.Context, request publish.Request) error {
	if request.RunWorkflowID == "" || request.DryRun {
		return nil
	}

	control, err := entity.RunControl(ctx, r.client, request.RunWorkflowID)
	if err != nil && !entity.IsNotFound(err) {
		return err
	}
	if control.Cancelled {
		return failure.Superseded.Errorf("left as it is, since the run was cancelled")
	}
	return nil
}
