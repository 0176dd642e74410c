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

// ownChangesOnly is for a command that polls the queue which all clusters share. A run that an earlier version has
// left open still has activities there. The command declines those that would not be on its own queues.
type ownChangesOnly struct {
	interceptor.WorkerInterceptorBase
	client client.Client
	queues []string
}

func (o *ownChangesOnly) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	checked := &checkedActivity{filter: o}
	checked.Next = next
	return checked
}

type checkedActivity struct {
	interceptor.ActivityInboundInterceptorBase
	filter *ownChangesOnly
}

func (a *checkedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	name, err := clusterOfWorkflow(ctx, a.filter.client, info.WorkflowExecution.ID)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(a.filter.queues, protocol.ClusterQueue(info.WorkflowType.Name, name)) {
		return nil, temporal.NewApplicationError("this is left to a command for cluster "+name, protocol.DeclinedFailure)
	}
	return a.Next.ExecuteActivity(ctx, in)
}

// clusterOfWorkflow prefers the search attribute, since users choose the IDs of the runs that they start by hand.
func clusterOfWorkflow(ctx context.Context, c client.Client, workflowID string) (string, error) {
	description, err := c.DescribeWorkflowExecution(ctx, workflowID, "")
	if err != nil {
		return "", err
	}
	attribute := description.GetWorkflowExecutionInfo().GetSearchAttributes().GetIndexedFields()[protocol.ClusterAttribute]
	if attribute == nil {
		_, rest, _ := strings.Cut(workflowID, "/")
		name, _, _ := strings.Cut(rest, "/")
		return name, nil
	}
	var name string
	err = converter.GetDefaultDataConverter().FromPayload(attribute, &name)
	return name, err
}
