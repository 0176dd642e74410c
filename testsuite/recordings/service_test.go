package recordings

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/workflows"
)

func silent() log.Logger { return log.NewStructuredLogger(slog.New(slog.DiscardHandler)) }

// scriptedService is a real Temporal server whose workers run the real workflows, with mocks in place of activities.
type scriptedService struct {
	client client.Client
	// mocks holds an activityMock for each key "CLUSTER ACTIVITY".
	mocks sync.Map
}

type activityMock func(context.Context, converter.EncodedValues) (any, error)

// startScriptedService starts the service. Temporal suggests continuing as new at longHistory events.
func startScriptedService(t *testing.T, longHistory string) *scriptedService {
	t.Helper()
	args := []string{"--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=" + longHistory}
	for _, name := range protocol.SearchAttributes() {
		args = append(args, "--search-attribute", name+"=Keyword")
	}
	server, err := testsuite.StartDevServer(t.Context(), testsuite.DevServerOptions{
		ExistingPath:  peer.Find(t, "temporal"),
		ClientOptions: &client.Options{Logger: silent()},
		ExtraArgs:     args,
		Stdout:        io.Discard,
		Stderr:        io.Discard,
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })

	s := &scriptedService{client: server.Client()}
	for _, queue := range []string{protocol.MainQueue, protocol.ChangesQueue, protocol.ScheduleQueue} {
		w := worker.New(s.client, queue, worker.Options{
			Interceptors:                 []interceptor.WorkerInterceptor{&skipLongWaits{}},
			DeadlockDetectionTimeout:     time.Minute,
			MaxHeartbeatThrottleInterval: 200 * time.Millisecond,
		})
		workflows.Register(w)
		w.RegisterDynamicActivity(s.runActivity, activity.DynamicRegisterOptions{})
		require.NoError(t, w.Start())
		t.Cleanup(w.Stop)
	}
	return s
}

// runActivity runs any activity. One that has no mock succeeds with the zero value of its result.
func (s *scriptedService) runActivity(ctx context.Context, input converter.EncodedValues) (any, error) {
	info := activity.GetInfo(ctx)
	cluster := strings.Split(info.WorkflowExecution.ID, "/")[1]
	scripted, found := s.mocks.Load(cluster + " " + info.ActivityType.Name)
	if found {
		return scripted.(activityMock)(ctx, input)
	}
	return nil, nil
}

// script is one test's part of the service: its own cluster, and the mocks of that cluster's activities.
type script struct {
	*scriptedService
	t       *testing.T
	cluster string
}

// on mocks an activity. The function also receives the number of the call, counting from 1.
func on[In, Out any](s *script, name protocol.Activity[In, Out], do func(call int, input In) (Out, error)) {
	var calls atomic.Int64
	mock := func(_ context.Context, encoded converter.EncodedValues) (any, error) {
		var input In
		if err := encoded.Get(&input); err != nil {
			return nil, err
		}
		return do(int(calls.Add(1)), input)
	}
	s.mocks.Store(s.cluster+" "+name.Name(), activityMock(mock))
}

// always gives every call of an activity the same result.
func always[In, Out any](s *script, name protocol.Activity[In, Out], result Out) {
	on(s, name, func(int, In) (Out, error) { return result, nil })
}

// hang makes an activity run until it is cancelled, and returns a function that waits for it to start.
func hang[In, Out any](s *script, name protocol.Activity[In, Out]) (awaitStart func()) {
	var started atomic.Bool
	mock := func(ctx context.Context, _ converter.EncodedValues) (any, error) {
		started.Store(true)
		for ctx.Err() == nil {
			activity.RecordHeartbeat(ctx)
			time.Sleep(50 * time.Millisecond)
		}
		return nil, ctx.Err()
	}
	s.mocks.Store(s.cluster+" "+name.Name(), activityMock(mock))
	return func() { peer.Await(s.t, name.Name()+" to start", started.Load) }
}

func (s *script) start(id, workflowType string, input any) client.WorkflowRun {
	s.t.Helper()
	options := client.StartWorkflowOptions{ID: id, TaskQueue: protocol.MainQueue}
	run, err := s.client.ExecuteWorkflow(s.t.Context(), options, workflowType, input)
	require.NoError(s.t, err)
	return run
}

func (s *script) signal(id, name string, input any) {
	s.t.Helper()
	require.NoError(s.t, s.client.SignalWorkflow(s.t.Context(), id, "", name, input))
}

// update sends an update and ignores errors, because a workflow that is about to continue as new rejects it.
func (s *script) update(id, name string, input any) {
	options := client.UpdateWorkflowOptions{
		WorkflowID:   id,
		UpdateName:   name,
		Args:         []any{input},
		WaitForStage: client.WorkflowUpdateStageCompleted,
	}
	_, _ = s.client.UpdateWorkflow(s.t.Context(), options)
}

// untilContinued calls send until the workflow has continued as new, and once more for the new run.
func (s *script) untilContinued(first client.WorkflowRun, send func()) {
	s.t.Helper()
	peer.Await(s.t, first.GetID()+" to continue as new", func() bool {
		described, err := s.client.DescribeWorkflowExecution(s.t.Context(), first.GetID(), "")
		require.NoError(s.t, err)
		send()
		return described.GetWorkflowExecutionInfo().GetExecution().GetRunId() != first.GetRunID()
	})
}

// untilClosed calls send until the workflow has ended, since an update is lost if it meets a continue-as-new.
func (s *script) untilClosed(id string, send func()) {
	s.t.Helper()
	peer.Await(s.t, id+" to end", func() bool {
		send()
		described, err := s.client.DescribeWorkflowExecution(s.t.Context(), id, "")
		require.NoError(s.t, err)
		return described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_COMPLETED
	})
}

// await waits for a workflow to close, and returns its error.
func (s *script) await(run client.WorkflowRun) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Minute)
	defer cancel()
	return run.Get(ctx, nil)
}

// skipLongWaits ends waits of a day or more at once. That is safe, because a replay does not compare timer durations.
type skipLongWaits struct {
	interceptor.WorkerInterceptorBase
}

func (*skipLongWaits) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	return &skipLongWaitsInbound{interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

type skipLongWaitsInbound struct {
	interceptor.WorkflowInboundInterceptorBase
}

func (i *skipLongWaitsInbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&skipLongWaitsOutbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}})
}

type skipLongWaitsOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
}

func (o *skipLongWaitsOutbound) AwaitWithTimeout(
	ctx workflow.Context, limit time.Duration, done func() bool,
) (bool, error) {
	if limit >= 24*time.Hour {
		limit = time.Millisecond
	}
	return o.Next.AwaitWithTimeout(ctx, limit, done)
}
