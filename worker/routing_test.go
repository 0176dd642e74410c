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

// activityCall describes a workflow that schedules one activity.
type activityCall struct {
	interceptor  interceptor.WorkerInterceptor
	workflowType string
	workflowID   string
	queue        string
}

func queueOfActivity(ctx context.Context) (string, error) {
	return activity.GetInfo(ctx).TaskQueue, nil
}

// execute runs the workflow with an input, and returns the queue on which its activity arrives.
func execute[In any](call activityCall, input In) (string, error) {
	callActivity := func(ctx workflow.Context, _ In) (string, error) {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			TaskQueue:           call.queue,
			StartToCloseTimeout: time.Hour,
			RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
		})
		var queue string
		err := workflow.ExecuteActivity(ctx, queueOfActivity).Get(ctx, &queue)
		return queue, err
	}

	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	env.SetWorkerOptions(sdk.Options{
		Interceptors:             []interceptor.WorkerInterceptor{call.interceptor},
		DeadlockDetectionTimeout: time.Minute,
	})
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: call.workflowID})
	env.RegisterActivity(queueOfActivity)
	env.RegisterWorkflowWithOptions(callActivity, workflow.RegisterOptions{Name: call.workflowType})
	env.ExecuteWorkflow(call.workflowType, input)

	var queue string
	err := env.GetWorkflowResult(&queue)
	return queue, err
}

// routedQueue returns the queue on which an activity arrives that a workflow schedules on the given one.
func routedQueue[In any](t *testing.T, workflowType string, input In, queue string) string {
	t.Helper()
	call := activityCall{interceptor: &clusterRouter{}, workflowType: workflowType, workflowID: "any", queue: queue}
	routed, err := execute(call, input)
	require.NoError(t, err)
	return routed
}

func TestChangesGoToTheQueuesOfTheirCluster(t *testing.T) {
	const changes = protocol.ChangesQueue
	runQueue := protocol.RunQueue("shop")
	maintenanceQueue := protocol.MaintenanceQueue("shop")

	run := protocol.RunInput{Request: protocol.Request{Cluster: "shop"}}
	assert.Equal(t, runQueue, routedQueue(t, protocol.RunWorkflow, run, changes))
	assert.Equal(t, protocol.MainQueue, routedQueue(t, protocol.RunWorkflow, run, protocol.MainQueue))

	server := protocol.ServerState{Cluster: "shop"}
	assert.Equal(t, runQueue, routedQueue(t, protocol.ServerWorkflow, server, changes))

	sync := protocol.SyncRequest{Cluster: "shop"}
	assert.Equal(t, maintenanceQueue, routedQueue(t, protocol.SyncWorkflow, sync, changes))

	var publisher publish.State
	publisher.Cluster = "shop"
	assert.Equal(t, maintenanceQueue, routedQueue(t, protocol.PublisherWorkflow, publisher, changes))
}

// customRunID is the ID of a run of cluster shop that a user has started through Temporal.
const customRunID = "nightly/other"

// describingClient gives only the run with customRunID a search attribute.
type describingClient struct{ client.Client }

func (describingClient) DescribeWorkflowExecution(
	_ context.Context, id, _ string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	cluster, err := converter.GetDefaultDataConverter().ToPayload("shop")
	if err != nil {
		return nil, err
	}
	info := &workflowpb.WorkflowExecutionInfo{}
	if id == customRunID {
		fields := map[string]*common.Payload{protocol.ClusterAttribute: cluster}
		info.SearchAttributes = &common.SearchAttributes{IndexedFields: fields}
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

func TestACommandTakesOnlyItsOwnChangesFromTheSharedQueue(t *testing.T) {
	applyQueues := []string{protocol.RunQueue("shop"), protocol.MaintenanceQueue("shop")}
	syncQueues := []string{protocol.MaintenanceQueue("shop")}
	for name, c := range map[string]struct {
		ownQueues    []string
		workflowType string
		workflowID   string
		isTaken      bool
	}{
		"an apply takes its server's":       {applyQueues, protocol.ServerWorkflow, "server/shop/a", true},
		"the search attribute decides":      {applyQueues, protocol.RunWorkflow, customRunID, true},
		"an apply declines other clusters'": {applyQueues, protocol.ServerWorkflow, "server/shop-2/a", false},
		"an apply declines the fleet's":     {applyQueues, protocol.FleetWorkflow, "fleet/shop", false},
		"a sync declines a server's":        {syncQueues, protocol.ServerWorkflow, "server/shop/a", false},
		"a sync takes events":               {syncQueues, protocol.EventsWorkflow, "events/shop/1", true},
	} {
		call := activityCall{
			interceptor:  &sharedQueueFilter{client: describingClient{}, ownQueues: c.ownQueues},
			workflowType: c.workflowType,
			workflowID:   c.workflowID,
			queue:        protocol.ChangesQueue,
		}
		_, err := execute(call, "")
		if c.isTaken {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, protocol.DeclinedFailure, name)
		}
	}
}
