package syncing

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// clusterStates reads and updates Cluster workflows for a sync that has started.
type clusterStates struct {
	client client.Client
}

// readCurrent returns the cluster's state. It fails as Superseded if a run has applied another generation since the
// sync started.
func (s clusterStates) readCurrent(ctx context.Context, basis cluster.SyncBasis) (cluster.State, error) {
	state, err := entity.Cluster(ctx, s.client, basis.Cluster)
	if err != nil {
		return state, err
	}
	if !basis.IsCurrent(&state) {
		return state, supersededError(basis)
	}
	return state, nil
}

func supersededError(basis cluster.SyncBasis) error {
	return failure.Superseded.Errorf(
		"a run has changed cluster %s while this sync was looking at generation %d, so the result is dropped; sync again",
		basis.Cluster, basis.Generation)
}

func (s clusterStates) checkNoRunStarted(ctx context.Context, basis cluster.SyncBasis) (bool, error) {
	state, err := s.readCurrent(ctx, basis)
	if err != nil {
		return false, err
	}
	return basis.NoRunSince(&state), nil
}

func (s clusterStates) recordSync(ctx context.Context, result cluster.SyncResult) (protocol.None, error) {
	workflowID := protocol.ClusterID(result.Basis.Cluster)
	err := sendUpdate(ctx, s.client, workflowID, protocol.SyncedUpdate, result)
	if failure.KindOf(err) == failure.Superseded {
		return protocol.None{}, supersededError(result.Basis)
	}
	if !entity.IsNotFound(err) {
		return protocol.None{}, err
	}

	// The workflow has closed. Either a run has destroyed the cluster, or someone has terminated the workflow.
	if _, err := s.readCurrent(ctx, result.Basis); err != nil {
		return protocol.None{}, err
	}
	return protocol.None{}, failure.Permanent.Errorf(
		"the workflow %s was terminated, so this sync is not recorded; the next apply starts it again", workflowID)
}

// sendUpdate sends an update, and waits until it has been handled. It never starts the workflow, since only a run may
// bring back one that has closed.
func sendUpdate[In any](ctx context.Context, c client.Client, workflowID, name string, argument In) error {
	handle, err := c.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		WorkflowID:   workflowID,
		UpdateName:   name,
		Args:         []any{argument},
		WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err != nil {
		return err
	}
	return handle.Get(ctx, nil)
}
