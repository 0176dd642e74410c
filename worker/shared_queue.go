package worker

import (
	"context"
	"slices"
	"strings"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/protocol"
)

// sharedQueueFilter restricts what a command takes from protocol.ChangesQueue, which all clusters share.
//
// A run that an earlier version of Slipway has left open still has activities on that queue, so the command must poll
// it. The filter declines every activity that clusterRouter would not have sent to one of the command's own queues.
// Temporal then retries the activity, until a command for its cluster takes it.
type sharedQueueFilter struct {
	interceptor.WorkerInterceptorBase
	client    client.Client
	ownQueues []string
}

func (f *sharedQueueFilter) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	inbound := &filteringInbound{filter: f}
	inbound.Next = next
	return inbound
}

type filteringInbound struct {
	interceptor.ActivityInboundInterceptorBase
	filter *sharedQueueFilter
}

func (f *filteringInbound) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	cluster, err := clusterOfWorkflow(ctx, f.filter.client, info.WorkflowExecution.ID)
	if err != nil {
		return nil, err
	}
	queue := protocol.ClusterQueue(info.WorkflowType.Name, cluster)
	if !slices.Contains(f.filter.ownQueues, queue) {
		return nil, temporal.NewApplicationError("this is left to a command for cluster "+cluster, protocol.DeclinedFailure)
	}
	return f.Next.ExecuteActivity(ctx, in)
}

// clusterOfWorkflow prefers the search attribute to the workflow ID, since a user who starts a run through Temporal
// can choose any ID. Slipway's own IDs are KIND/CLUSTER or KIND/CLUSTER/NAME.
func clusterOfWorkflow(ctx context.Context, c client.Client, workflowID string) (string, error) {
	description, err := c.DescribeWorkflowExecution(ctx, workflowID, "")
	if err != nil {
		return "", err
	}

	attributes := description.GetWorkflowExecutionInfo().GetSearchAttributes().GetIndexedFields()
	attribute := attributes[protocol.ClusterAttribute]
	if attribute == nil {
		_, afterKind, _ := strings.Cut(workflowID, "/")
		cluster, _, _ := strings.Cut(afterKind, "/")
		return cluster, nil
	}

	var cluster string
	err = converter.GetDefaultDataConverter().FromPayload(attribute, &cluster)
	return cluster, err
}
