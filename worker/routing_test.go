package worker

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
)

func queueOfActivity(ctx context.Context) (string, error) {
	return activity.GetInfo(ctx).TaskQueue, nil
}

// schedule has a workflow call an activity on a queue, and returns the queue on which that arrives.
func schedule[In any](with interceptor.WorkerInterceptor, workflowType, id string, input In, queue string) (string, error) {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	env.SetWorkerOptions(sdk.Options{Interceptors: []interceptor.WorkerInterceptor{with}})
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: id})
	env.RegisterActivity(queueOfActivity)
	env.RegisterWorkflowWithOptions(func(ctx workflow.Context, _ In) (arrived string, err error) {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			TaskQueue: queue, StartToCloseTimeout: time.Hour, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
		})
		err = workflow.ExecuteActivity(ctx, queueOfActivity).Get(ctx, &arrived)
		return arrived, err
	}, workflow.RegisterOptions{Name: workflowType})
	env.ExecuteWorkflow(workflowType, input)
	var arrived string
	err := env.GetWorkflowResult(&arrived)
	return arrived, err
}

func TestChangesGoToTheQueuesOfTheirCluster(t *testing.T) {
	arrives := func(queue string, err error) string {
		require.NoError(t, err)
		return queue
	}
	routing, changes := &clusterRouting{}, protocol.ChangesQueue
	run, upkeep := protocol.RunQueue("shop"), protocol.MaintenanceQueue("shop")
	input := protocol.RunInput{Request: protocol.Request{Cluster: "shop"}}
	assert.Equal(t, run, arrives(schedule(routing, protocol.RunWorkflow, "nightly", input, changes)))
	assert.Equal(t, protocol.MainQueue, arrives(schedule(routing, protocol.RunWorkflow, "nightly", input, protocol.MainQueue)))
	assert.Equal(t, run, arrives(schedule(routing, protocol.ServerWorkflow, "x", protocol.ServerState{Cluster: "shop"}, changes)))
	assert.Equal(t, upkeep, arrives(schedule(routing, protocol.SyncWorkflow, "x", protocol.SyncRequest{Cluster: "shop"}, changes)))
	var publisher publish.State
	publisher.Cluster = "shop"
	assert.Equal(t, upkeep, arrives(schedule(routing, protocol.PublisherWorkflow, "x", publisher, changes)))
}

// described knows the cluster of one run that was started by hand.
type described struct{ client.Client }

func (described) DescribeWorkflowExecution(_ context.Context, id, _ string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	info := &workflowpb.WorkflowExecutionInfo{}
	name, err := converter.GetDefaultDataConverter().ToPayload("shop")
	if id == "nightly/other" {
		info.SearchAttributes = &common.SearchAttributes{IndexedFields: map[string]*common.Payload{protocol.ClusterAttribute: name}}
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, err
}

func TestACommandTakesOnlyItsOwnChangesFromTheSharedQueue(t *testing.T) {
	apply := []string{protocol.RunQueue("shop"), protocol.MaintenanceQueue("shop")}
	sync := []string{protocol.MaintenanceQueue("shop")}
	for _, c := range []struct {
		queues           []string
		workflowType, id string
		taken            bool
	}{
		{apply, protocol.ServerWorkflow, "server/shop/a", true},
		{apply, protocol.RunWorkflow, "nightly/other", true},
		{apply, protocol.ServerWorkflow, "server/shop-2/a", false},
		{apply, protocol.FleetWorkflow, "fleet/shop", false},
		{sync, protocol.ServerWorkflow, "server/shop/a", false},
		{sync, protocol.EventsWorkflow, "events/shop/1", true},
	} {
		_, err := schedule(&ownChangesOnly{client: described{}, queues: c.queues}, c.workflowType, c.id, "", protocol.ChangesQueue)
		if c.taken {
			assert.NoError(t, err, c.id)
		} else {
			assert.ErrorContains(t, err, protocol.DeclinedFailure, c.id)
		}
	}
}
