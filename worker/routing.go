package worker

import (
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
)

// clusterRouter redirects each activity that a workflow schedules on protocol.ChangesQueue to a queue of that
// workflow's cluster. A command can then carry out one cluster's changes without touching another's.
//
// Replay does not compare task queues, so a workflow can move between workers with and without this interceptor.
type clusterRouter struct {
	interceptor.WorkerInterceptorBase
}

func (*clusterRouter) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	inbound := &routingInbound{}
	inbound.Next = next
	return inbound
}

// routingInbound reads the cluster from a workflow's input.
type routingInbound struct {
	interceptor.WorkflowInboundInterceptorBase
	outbound routingOutbound
}

func (r *routingInbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	r.outbound.Next = next
	return r.Next.Init(&r.outbound)
}

func (r *routingInbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	for _, input := range in.Args {
		cluster := clusterOfInput(input)
		if cluster != "" {
			r.outbound.clusterQueue = protocol.ClusterQueue(workflow.GetInfo(ctx).WorkflowType.Name, cluster)
		}
	}
	return r.Next.ExecuteWorkflow(ctx, in)
}

// clusterOfInput must have a case for the input of every workflow that runs a protocol.ChangeActivity.
func clusterOfInput(input any) string {
	switch input := input.(type) {
	case protocol.RunInput:
		return input.Cluster
	case protocol.ServerState:
		return input.Cluster
	case protocol.ConvergeInput:
		return input.Cluster
	case protocol.SyncRequest:
		return input.Cluster
	case protocol.PublishRequest:
		return input.Cluster
	case protocol.EventBatch:
		return input.Cluster
	case publish.State:
		return input.Cluster
	case enrollment.Registry:
		return input.Cluster
	}
	return ""
}

// routingOutbound replaces the task queue of the activities that change something.
type routingOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	// clusterQueue is empty for a workflow whose input names no cluster.
	clusterQueue string
}

func (r *routingOutbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	isChange := workflow.GetActivityOptions(ctx).TaskQueue == protocol.ChangesQueue
	if isChange && r.clusterQueue != "" {
		ctx = workflow.WithTaskQueue(ctx, r.clusterQueue)
	}
	return r.Next.ExecuteActivity(ctx, name, args...)
}
