package coordination

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	workflowapi "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

// fakeTemporal holds workflows as plain values, and records what is sent to them. Any call that it lacks panics.
type fakeTemporal struct {
	client.Client

	mutex     sync.Mutex
	workflows map[string]*fakeWorkflow
	// awaited holds the IDs of the workflows whose results were waited for.
	awaited []string
}

type fakeWorkflow struct {
	// state is the workflow's input, and its answer to any query.
	state    any
	isClosed bool
	// isStuck makes queries fail.
	isStuck bool
	signals []any
	updates []any
	// queriedAfter holds, for each query, how many signals had been sent before it.
	queriedAfter []int
}

func newActivities() (*activities, *fakeTemporal) {
	temporal := &fakeTemporal{workflows: map[string]*fakeWorkflow{}}
	return &activities{client: temporal, blobs: blob.NewStore(temporal)}, temporal
}

func shop() ownership.Owner {
	return ownership.Owner{Cluster: "shop", UID: "uid"}
}

// add adds an open workflow.
func (f *fakeTemporal) add(workflowID string, state any) *fakeWorkflow {
	f.workflows[workflowID] = &fakeWorkflow{state: state}
	return f.workflows[workflowID]
}

// addCluster adds the cluster shop, which the run with the nonce "active" holds.
func (f *fakeTemporal) addCluster(state cluster.State) *fakeWorkflow {
	state.Owner = shop()
	state.Runs = append(state.Runs, cluster.Run{Nonce: "active", WorkflowID: "run/shop/1"})
	return f.add(protocol.ClusterID("shop"), state)
}

func (f *fakeTemporal) addServer(state protocol.ServerState) *fakeWorkflow {
	state.Cluster = "shop"
	return f.add(protocol.ServerID("shop", state.Name), state)
}

func (f *fakeTemporal) server(name string) *fakeWorkflow {
	return f.workflows[protocol.ServerID("shop", name)]
}

func store[T any](t *testing.T, a *activities, value T) digest.Digest {
	t.Helper()
	stored, err := putJSON(t.Context(), a.blobs, "shop", value)
	require.NoError(t, err)
	return stored
}

// desiredWith returns a desired state with existing hosts of these names.
func desiredWith(names ...string) desired.Cluster {
	want := desired.Cluster{Format: desired.Format, Name: "shop"}
	for _, name := range names {
		want.Servers = append(want.Servers, desired.Server{Host: desired.Host{Name: name}})
	}
	return want
}

func (f *fakeTemporal) QueryWorkflow(
	_ context.Context, workflowID, _, _ string, _ ...any,
) (converter.EncodedValue, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()

	w := f.workflows[workflowID]
	if w == nil {
		return nil, serviceerror.NewNotFound(workflowID)
	}
	w.queriedAfter = append(w.queriedAfter, len(w.signals))
	if w.isStuck {
		return nil, errors.New("its workflow task fails")
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(w.state)
	return client.NewValue(payloads), err
}

func (f *fakeTemporal) DescribeWorkflowExecution(
	_ context.Context, workflowID, _ string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()

	w := f.workflows[workflowID]
	if w == nil {
		return nil, serviceerror.NewNotFound(workflowID)
	}
	info := &workflowapi.WorkflowExecutionInfo{Status: enums.WORKFLOW_EXECUTION_STATUS_RUNNING}
	if w.isClosed {
		info.Status = enums.WORKFLOW_EXECUTION_STATUS_TERMINATED
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

func (f *fakeTemporal) SignalWorkflow(_ context.Context, workflowID, _, _ string, payload any) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()

	w := f.workflows[workflowID]
	if w == nil || w.isClosed {
		return serviceerror.NewNotFound(workflowID)
	}
	w.signals = append(w.signals, payload)
	return nil
}

// ExecuteWorkflow leaves a workflow that is open as it is.
func (f *fakeTemporal) ExecuteWorkflow(
	_ context.Context, options client.StartWorkflowOptions, _ any, args ...any,
) (client.WorkflowRun, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()

	w := f.workflows[options.ID]
	if w == nil || w.isClosed {
		f.add(options.ID, args[0])
	}
	return succeededRun{}, nil
}

func (f *fakeTemporal) SignalWithStartWorkflow(
	ctx context.Context, workflowID, name string, payload any, options client.StartWorkflowOptions, _ any, args ...any,
) (client.WorkflowRun, error) {
	options.ID = workflowID
	run, err := f.ExecuteWorkflow(ctx, options, nil, args...)
	if err != nil {
		return nil, err
	}
	return run, f.SignalWorkflow(ctx, workflowID, "", name, payload)
}

func (f *fakeTemporal) GetWorkflow(_ context.Context, workflowID, _ string) client.WorkflowRun {
	f.awaited = append(f.awaited, workflowID)
	return succeededRun{}
}

type succeededRun struct{ client.WorkflowRun }

func (succeededRun) Get(context.Context, any) error { return nil }

type startOperation struct {
	client.WithStartWorkflowOperation
	options client.StartWorkflowOptions
	input   any
}

func (*fakeTemporal) NewWithStartWorkflowOperation(
	options client.StartWorkflowOptions, _ any, args ...any,
) client.WithStartWorkflowOperation {
	return startOperation{options: options, input: args[0]}
}

func (f *fakeTemporal) UpdateWithStartWorkflow(
	ctx context.Context, options client.UpdateWithStartWorkflowOptions,
) (client.WorkflowUpdateHandle, error) {
	start := options.StartWorkflowOperation.(startOperation)
	_, err := f.ExecuteWorkflow(ctx, start.options, nil, start.input)

	w := f.workflows[start.options.ID]
	w.updates = append(w.updates, options.UpdateOptions.Args[0])
	return succeededUpdate{}, err
}

type succeededUpdate struct{ client.WorkflowUpdateHandle }

func (succeededUpdate) Get(context.Context, any) error { return nil }

func (f *fakeTemporal) GetWorkflowHistory(
	_ context.Context, workflowID, _ string, _ bool, _ enums.HistoryEventFilterType,
) client.HistoryEventIterator {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return firstEvent{workflow: f.workflows[workflowID]}
}

// firstEvent is a history of which only the start can be read.
type firstEvent struct{ workflow *fakeWorkflow }

func (firstEvent) HasNext() bool { return true }

func (e firstEvent) Next() (*history.HistoryEvent, error) {
	if e.workflow == nil {
		return nil, serviceerror.NewNotFound("no such workflow")
	}
	input, err := converter.GetDefaultDataConverter().ToPayloads(e.workflow.state)
	attributes := &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &history.WorkflowExecutionStartedEventAttributes{Input: input},
	}
	return &history.HistoryEvent{Attributes: attributes}, err
}
