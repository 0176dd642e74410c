package entity

import (
	"context"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// UpdateCluster sends an update to the Cluster workflow, and starts that from the given state if it is not open.
func UpdateCluster[In any](ctx context.Context, c client.Client, state cluster.State, name string, input In) (client.WorkflowUpdateHandle, error) {
	start := c.NewWithStartWorkflowOperation(client.StartWorkflowOptions{
		ID:                       protocol.ClusterID(state.Cluster),
		TaskQueue:                protocol.MainQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary:            "cluster " + state.Cluster,
	}, protocol.ClusterWorkflow, state)
	return c.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
		StartWorkflowOperation: start,
		UpdateOptions:          client.UpdateWorkflowOptions{UpdateName: name, Args: []any{input}, WaitForStage: client.WorkflowUpdateStageCompleted},
	})
}

// RecordChange has the Cluster workflow record a change of its active run's.
func RecordChange(ctx context.Context, c client.Client, state cluster.State, change cluster.Change) error {
	handle, err := UpdateCluster(ctx, c, state, protocol.RecordUpdate, change)
	if err != nil {
		return err
	}
	return handle.Get(ctx, nil)
}
