package cluster

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/events"
)

func serveSyncResults(ctx workflow.Context, state *cluster.State) error {
	check := func(result cluster.SyncResult) error {
		if !result.Basis.IsCurrent(state) {
			return failure.Superseded.Errorf("the cluster has left generation %d", result.Basis.Generation)
		}
		return nil
	}
	return workflow.SetUpdateHandlerWithOptions(ctx, protocol.SyncedUpdate, func(ctx workflow.Context, result cluster.SyncResult) error {
		err := check(result)
		found, cleared := state.RecordSync(result)
		announceForCluster(ctx, state, append(events.DriftEvents("found", found), events.DriftEvents("cleared", cleared)...))
		return err
	}, workflow.UpdateHandlerOptions{Validator: check})
}

// clearOrphanedDrift announces the end of the drift of a server that has gone, or of a destroyed cluster.
func clearOrphanedDrift(ctx workflow.Context, state *cluster.State) {
	orphaned := state.OrphanedDrift()
	if len(orphaned) == 0 {
		return
	}
	// Only a history in which the cluster tracks no drift can be from before this.
	if !state.TracksDrift {
		if workflow.GetVersion(ctx, "clear-orphaned-drift", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
			return
		}
	}
	state.CloseDrift(orphaned)
	batch := events.DriftEvents("cleared", orphaned)
	for i := range batch {
		batch[i].Detail = "it is no longer part of the cluster"
	}
	announceForCluster(ctx, state, batch)
}

// announceForCluster names the events after the update at hand, since one workflow task can handle several.
func announceForCluster(ctx workflow.Context, state *cluster.State, batch []protocol.Event) {
	for i := range batch {
		batch[i].ID = fmt.Sprintf("%s-drift-%d", workflow.GetCurrentUpdateInfo(ctx).ID, i)
	}
	events.Emit(ctx, protocol.EventBatch{
		Cluster: state.Cluster, Desired: state.Desired, Credentials: state.Credentials, Events: batch,
	})
}
