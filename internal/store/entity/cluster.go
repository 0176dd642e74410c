package entity

import (
	"context"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// Cluster returns a cluster's latest state, even if its workflow has closed. The state of a cluster that Temporal
// does not know has only its name, and so an empty UID.
func Cluster(ctx context.Context, c client.Client, name string) (cluster.State, error) {
	state, err := query[cluster.State](ctx, c, protocol.ClusterID(name), protocol.StatusQuery)
	if IsNotFound(err) {
		state.Cluster = name
		return state, nil
	}
	return state, err
}

// UpdateCluster sends an update to the Cluster workflow. If the workflow is not open, because it is new or someone
// has terminated it, UpdateCluster starts it from the given state.
func UpdateCluster[In any](
	ctx context.Context, c client.Client, state cluster.State, updateName string, input In,
) (client.WorkflowUpdateHandle, error) {
	startOptions := client.StartWorkflowOptions{
		ID:                       protocol.ClusterID(state.Cluster),
		TaskQueue:                protocol.MainQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary:            "cluster " + state.Cluster,
	}
	return c.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
		StartWorkflowOperation: c.NewWithStartWorkflowOperation(startOptions, protocol.ClusterWorkflow, state),
		UpdateOptions: client.UpdateWorkflowOptions{
			UpdateName:   updateName,
			Args:         []any{input},
			WaitForStage: client.WorkflowUpdateStageCompleted,
		},
	})
}

// RecordChange has the Cluster workflow record a change that its active run has made.
func RecordChange(ctx context.Context, c client.Client, state cluster.State, change cluster.Change) error {
	handle, err := UpdateCluster(ctx, c, state, protocol.RecordUpdate, change)
	if err != nil {
		return err
	}
	return handle.Get(ctx, nil)
}
