package worker

import (
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
)

// clusterRouting sends each change to a queue of its workflow's cluster.
// Replay does not compare queues, so a workflow can move between workers that do this and workers that do not.
type clusterRouting struct {
	interceptor.WorkerInterceptorBase
}

func (*clusterRouting) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	routed := &routedWorkflow{}
	routed.Next = next
	return routed
}

type routedWorkflow struct {
	interceptor.WorkflowInboundInterceptorBase
	activities routedActivities
}

func (w *routedWorkflow) Init(outbound interceptor.WorkflowOutboundInterceptor) error {
	w.activities.Next = outbound
	return w.Next.Init(&w.activities)
}

func (w *routedWorkflow) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	for _, input := range in.Args {
		name := clusterOfInput(input)
		if name != "" {
			w.activities.queue = protocol.ClusterQueue(workflow.GetInfo(ctx).WorkflowType.Name, name)
		}
	}
	return w.Next.ExecuteWorkflow(ctx, in)
}

// clusterOfInput knows the input of every workflow that changes something.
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

type routedActivities struct {
	interceptor.WorkflowOutboundInterceptorBase
	queue string
}

func (a *routedActivities) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	if a.queue != "" && workflow.GetActivityOptions(ctx).TaskQueue == protocol.ChangesQueue {
		ctx = workflow.WithTaskQueue(ctx, a.queue)
	}
	return a.Next.ExecuteActivity(ctx, name, args...)
}
