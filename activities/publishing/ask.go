package publishing

import (
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// askPublisher leaves it to Temporal to try again if the publisher is closing or handing over.
func (a *Activities) askPublisher(ctx context.Context, errand protocol.PublisherRequest) (done protocol.PublisherResponse, err error) {
	errand.Source, err = a.complete(ctx, errand)
	if err != nil {
		return done, err
	}
	errand.Approval, err = a.approval(ctx, errand)
	if err != nil {
		return done, err
	}
	// The ID makes a retry wait for the same errand, and get its report.
	info := activity.GetInfo(ctx)
	update := client.UpdateWorkflowOptions{
		WorkflowID: protocol.PublisherID(errand.Owner.Cluster), UpdateID: info.WorkflowExecution.RunID + "/" + info.ActivityID,
		UpdateName: protocol.PublisherRequestUpdate, Args: []any{errand}, WaitForStage: client.WorkflowUpdateStageCompleted,
	}
	open, err := entity.IsOpen(ctx, a.client, update.WorkflowID)
	if err != nil {
		return done, err
	}
	var handle client.WorkflowUpdateHandle
	if open {
		handle, err = a.client.UpdateWorkflow(ctx, update)
	} else if handle, err = a.startWith(ctx, errand, update); err == nil && handle == nil {
		return protocol.PublisherResponse{Report: new(publish.State).Forget(errand.Names)}, nil
	}
	if err == nil {
		err = handle.Get(ctx, &done)
	}
	if err != nil && failure.KindOf(err) != failure.Permanent {
		err = errors.New(failure.Message(err))
	}
	return done, err
}

// complete drops a plan that has no services, and gives a destroy that brings no credentials the cluster's.
func (a *Activities) complete(ctx context.Context, errand protocol.PublisherRequest) (publish.Source, error) {
	source := errand.Source
	if errand.Op == protocol.PublisherUnpublish && source.Credentials == "" {
		state, err := entity.Cluster(ctx, a.client, errand.Owner.Cluster)
		return publish.Source{Credentials: state.Credentials}, err
	}
	services, err := a.readServices(ctx, protocol.BlobRef{Cluster: errand.Owner.Cluster, Digest: source.Desired})
	if len(services) == 0 {
		source.Desired = ""
	}
	return source, err
}

// approval returns the deletions in the errand's approved preview, or nil if it names none.
func (a *Activities) approval(ctx context.Context, errand protocol.PublisherRequest) (*publish.Approval, error) {
	if errand.ApprovedChangeSet == "" {
		return nil, nil //nolint:nilnil // Only an errand that publishes a plan has an approval.
	}
	approved, err := a.blobs.ChangeSet(ctx, errand.Owner.Cluster, errand.ApprovedChangeSet)
	if err != nil {
		return nil, err
	}
	return approved.PublicationApproval(), nil
}

// startWith starts the publisher afresh, or from its last state if someone has terminated it. If there is no use for one, it returns no handle.
func (a *Activities) startWith(ctx context.Context, errand protocol.PublisherRequest, update client.UpdateWorkflowOptions) (client.WorkflowUpdateHandle, error) {
	state, err := entity.Publisher(ctx, a.client, errand.Owner)
	restocks := errand.Source.Credentials != "" && state.Scope().Discover
	if err != nil || state.IsIdle() && errand.Source.Desired == "" && !restocks {
		return nil, err
	}
	start := a.client.NewWithStartWorkflowOperation(client.StartWorkflowOptions{
		ID: update.WorkflowID, TaskQueue: protocol.MainQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING, StaticSummary: "publisher of " + state.Cluster,
	}, protocol.PublisherWorkflow, state)
	return a.client.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{StartWorkflowOperation: start, UpdateOptions: update})
}
