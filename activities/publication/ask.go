package publication

import (
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/protocol"
)

// askPublisher starts the publisher if there is a use for one: afresh, or from its last state if someone has terminated it.
func (a *Activities) askPublisher(ctx context.Context, errand protocol.Errand) (done protocol.ErrandDone, err error) {
	state, err := entity.Publisher(ctx, a.client, errand.Owner)
	if err != nil {
		return done, err
	}
	services, err := a.readServices(ctx, protocol.BlobRef{Cluster: errand.Owner.Cluster, Digest: errand.Source.Plan})
	if err != nil {
		return done, err
	}
	if errand.Chore == protocol.UnpublishChore && errand.Source.Credentials == "" {
		cluster, err := entity.Cluster(ctx, a.client, errand.Owner.Cluster)
		if errand.Source.Credentials = cluster.Credentials; err != nil {
			return done, err
		}
	}
	if len(services) == 0 {
		errand.Source.Plan = ""
	}
	if restocks := errand.Source.Credentials != "" && state.Scope().Restock; state.Idle() && len(services) == 0 && !restocks {
		return protocol.ErrandDone{Report: state.Forget(errand.Names)}, nil
	}
	start := a.client.NewWithStartWorkflowOperation(client.StartWorkflowOptions{
		ID: protocol.PublisherID(state.Cluster), TaskQueue: protocol.Queue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING, StaticSummary: "publisher of " + state.Cluster,
	}, protocol.PublisherWorkflow, state)
	// The ID makes a retry wait for the same errand, and get its report.
	info := activity.GetInfo(ctx)
	handle, err := a.client.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
		StartWorkflowOperation: start,
		UpdateOptions: client.UpdateWorkflowOptions{
			UpdateID: info.WorkflowExecution.RunID + "/" + info.ActivityID, UpdateName: protocol.ErrandUpdate,
			Args: []any{errand}, WaitForStage: client.WorkflowUpdateStageCompleted,
		},
	})
	if err == nil {
		err = handle.Get(ctx, &done)
	}
	if err != nil && protocol.KindOf(err) != protocol.Refused {
		err = errors.New(protocol.Message(err))
	}
	return done, err
}
