package cluster

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// validateSync refuses the result of a sync that a run has superseded, so that it adds nothing to the history.
func (c *clusterWorkflow) validateSync(result cluster.SyncResult) error {
	if !result.Basis.IsCurrent(&c.state) {
		return failure.Superseded.Errorf("the cluster has left generation %d", result.Basis.Generation)
	}
	return nil
}

// recordSync keeps a sync's report, and emits events for the drift that has appeared or cleared.
func (c *clusterWorkflow) recordSync(ctx workflow.Context, result cluster.SyncResult) error {
	// Validators do not run in a replay, so the handler does not rely on one.
	if err := c.validateSync(result); err != nil {
		return err
	}

	found, cleared := c.state.RecordSync(result)
	c.emitDriftEvents(ctx, slices.Concat(events.DriftEvents("found", found), events.DriftEvents("cleared", cleared)))
	return nil
}

// clearOrphanedDrift emits "cleared" events for the drift of servers that are gone, or of a destroyed cluster.
func (c *clusterWorkflow) clearOrphanedDrift(ctx workflow.Context) {
	orphaned := c.state.OrphanedDrift()
	if len(orphaned) == 0 {
		return
	}
	// A history in which the cluster tracks drift was written by a build that has this step, and needs no marker.
	if !c.state.TracksDrift && !wf.HasChange(ctx, "clear-orphaned-drift") {
		return
	}

	c.state.CloseDrift(orphaned)
	cleared := events.DriftEvents("cleared", orphaned)
	for i := range cleared {
		cleared[i].Detail = "it is no longer part of the cluster"
	}
	c.emitDriftEvents(ctx, cleared)
}

// emitDriftEvents must be called from an update handler. It takes the events' IDs from the update, since one workflow
// task can handle several updates, whose events would get the same default IDs.
func (c *clusterWorkflow) emitDriftEvents(ctx workflow.Context, driftEvents []protocol.Event) {
	for i := range driftEvents {
		driftEvents[i].ID = fmt.Sprintf("%s-drift-%d", workflow.GetCurrentUpdateInfo(ctx).ID, i)
	}
	events.Emit(ctx, protocol.EventBatch{
		Cluster:     c.state.Cluster,
		Desired:     c.state.Desired,
		Credentials: c.state.Credentials,
		Events:      driftEvents,
	})
}
