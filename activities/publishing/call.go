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

// publisherCaller sends requests to Publisher workflows. A workflow cannot send an update itself.
type publisherCaller struct{ store }

// call sends a request, and waits for the response.
func (c publisherCaller) call(
	ctx context.Context, request protocol.PublisherRequest,
) (protocol.PublisherResponse, error) {
	request, err := c.complete(ctx, request)
	if err != nil {
		return protocol.PublisherResponse{}, err
	}
	isOpen, err := entity.IsOpen(ctx, c.client, protocol.PublisherID(request.Owner.Cluster))
	if err != nil {
		return protocol.PublisherResponse{}, err
	}

	send := c.sendWithStart
	if isOpen {
		send = c.send
	}
	response, err := send(ctx, request)

	// A publisher that is ending or continuing as new rejects the request. Without a kind, Temporal retries the error.
	if err != nil && failure.KindOf(err) != failure.Permanent {
		return response, errors.New(failure.Message(err))
	}
	return response, err
}

// complete fills in the parts of a request that come from stored data, which its sender cannot read.
func (c publisherCaller) complete(
	ctx context.Context, request protocol.PublisherRequest,
) (protocol.PublisherRequest, error) {
	source, err := c.resolveSource(ctx, request)
	if err != nil {
		return request, err
	}
	request.Source = source

	request.Approval = nil
	if request.ApprovedChangeSet == "" {
		return request, nil
	}
	approved, err := c.blobs.ChangeSet(ctx, request.Owner.Cluster, request.ApprovedChangeSet)
	if err != nil {
		return request, err
	}
	request.Approval = approved.PublicationApproval()
	return request, nil
}

// resolveSource gives a destroy that brings no credentials those of the last apply. It leaves out a desired state that
// has no services, so that a cluster which publishes nothing needs no publisher.
func (c publisherCaller) resolveSource(ctx context.Context, request protocol.PublisherRequest) (publish.Source, error) {
	source := request.Source
	if request.Op == protocol.PublisherUnpublish && source.Credentials == "" {
		state, err := entity.Cluster(ctx, c.client, request.Owner.Cluster)
		return publish.Source{Credentials: state.Credentials}, err
	}

	services, err := c.services(ctx, request.Owner.Cluster, source.Desired)
	if len(services) == 0 {
		source.Desired = ""
	}
	return source, err
}

func (c publisherCaller) send(
	ctx context.Context, request protocol.PublisherRequest,
) (protocol.PublisherResponse, error) {
	handle, err := c.client.UpdateWorkflow(ctx, updateOptions(ctx, request))
	if err != nil {
		return protocol.PublisherResponse{}, err
	}
	return awaitResponse(ctx, handle)
}

// sendWithStart starts the publisher with the request. If someone has terminated it, it starts from its last state.
func (c publisherCaller) sendWithStart(
	ctx context.Context, request protocol.PublisherRequest,
) (protocol.PublisherResponse, error) {
	state, err := entity.Publisher(ctx, c.client, request.Owner)
	if err != nil {
		return protocol.PublisherResponse{}, err
	}
	if !state.NeedsWorkflow(request.Source) {
		// Nothing is tracked, so any name in the request is unknown. Without names the report is empty.
		return protocol.PublisherResponse{Report: state.Forget(request.Names)}, nil
	}

	update := updateOptions(ctx, request)
	startOptions := client.StartWorkflowOptions{
		ID:                       update.WorkflowID,
		TaskQueue:                protocol.MainQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary:            "publisher of " + state.Cluster,
	}
	handle, err := c.client.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
		StartWorkflowOperation: c.client.NewWithStartWorkflowOperation(startOptions, protocol.PublisherWorkflow, state),
		UpdateOptions:          update,
	})
	if err != nil {
		return protocol.PublisherResponse{}, err
	}
	return awaitResponse(ctx, handle)
}

// updateOptions derives the update's ID from the activity. A retry of the activity therefore waits for the same update,
// and gets its report, instead of sending the request twice.
func updateOptions(ctx context.Context, request protocol.PublisherRequest) client.UpdateWorkflowOptions {
	info := activity.GetInfo(ctx)
	return client.UpdateWorkflowOptions{
		WorkflowID:   protocol.PublisherID(request.Owner.Cluster),
		UpdateID:     info.WorkflowExecution.RunID + "/" + info.ActivityID,
		UpdateName:   protocol.PublisherRequestUpdate,
		Args:         []any{request},
		WaitForStage: client.WorkflowUpdateStageCompleted,
	}
}

func awaitResponse(ctx context.Context, handle client.WorkflowUpdateHandle) (protocol.PublisherResponse, error) {
	var response protocol.PublisherResponse
	err := handle.Get(ctx, &response)
	return response, err
}
