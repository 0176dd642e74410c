package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// keepSchedule comes once the plan is the cluster's. A destroy removes the Schedule first, so that no sync repairs what it takes apart.
func (r *run) keepSchedule(ctx workflow.Context) (err error) {
	switch {
	case r.Operation == cluster.Apply, r.Operation == cluster.Recover:
		_, err = wf.Execute(ctx, wf.Options("keep the Schedules in step"), protocol.ReconcileSchedules, protocol.BlobRef{Cluster: r.request.Cluster, Digest: r.Desired})
	case r.Operation == cluster.Destroy && r.request.SelectsAll():
		_, err = wf.Execute(ctx, wf.Options("remove the Schedules"), protocol.ReconcileSchedules, protocol.BlobRef{Cluster: r.request.Cluster})
	}
	return err
}
