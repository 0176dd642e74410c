package sync

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/publisher"
)

// publicationCheck compares the load balancers and DNS records with the healthy instances.
type publicationCheck struct{ *syncer }

// reconcile also repairs during a run, unlike the other checks. A run may wait for hours, and a dead backend must not
// get clients for that long. It is safe, since the publisher goes by its own desired state and its own probes, and
// respects the run's drain marks.
func (c *publicationCheck) reconcile(ctx workflow.Context) error {
	if !c.scope.Publishes {
		c.addCleared(drift.Cleared(c.scope.OpenDrift, drift.PublicationDrift, nil))
		return nil
	}

	request := protocol.PublishRequest{
		Cluster: c.request.Cluster,
		DryRun:  !c.wantsRepair(desired.RepairPublication),
		SkipSSH: c.request.SkipSSH,
	}
	report, err := publisher.Refresh(ctx, request, publisher.Request)
	if err != nil {
		c.report.AddErrors("publication: " + failure.Message(err))
		return ctx.Err()
	}

	c.report.Merge(drift.PublicationReport(report))
	c.addCleared(drift.ClearedPublication(c.scope.OpenDrift, report))
	return ctx.Err()
}
