package runs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

const (
	firstRunID = "run/shop/1"
	serverID   = "server/shop/web"
)

// fakeTemporal has the workflows of the cluster shop. It runs none of them, and logs the calls that would change one.
type fakeTemporal struct {
	client.Client

	// answers has, by workflow ID, what its queries return: a value or an error. Other workflows do not exist.
	answers map[string]any
	// closed has the workflows that have ended.
	closed map[string]bool
	// onUpdate is the workflow's answer to an update.
	onUpdate func(ctx context.Context) error

	mutex sync.Mutex
	calls []string
}

// newFakeTemporal returns a cluster with the server web, and no run.
func newFakeTemporal() *fakeTemporal {
	state := cluster.State{Roster: []cluster.Member{{Name: "web"}}}
	state.Cluster = "shop"
	return &fakeTemporal{
		answers: map[string]any{
			protocol.ClusterID("shop"): state,
			serverID:                   protocol.ServerState{Name: "web"},
		},
		closed:   map[string]bool{},
		onUpdate: func(context.Context) error { return nil },
	}
}

// addRun adds run 1, which has yet to be admitted. The caller may still change its progress.
func (f *fakeTemporal) addRun(request protocol.Request) *protocol.RunProgress {
	progress := &protocol.RunProgress{}
	progress.Run = cluster.Run{
		Number:      1,
		WorkflowID:  firstRunID,
		Nonce:       "nonce",
		Operation:   request.Operation,
		RequestedBy: "ann",
		State:       cluster.Running,
	}
	f.answers[firstRunID] = protocol.RunInput{Request: request, Progress: progress}
	return progress
}

func (f *fakeTemporal) record(words ...string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.calls = append(f.calls, strings.Join(words, " "))
}

func (f *fakeTemporal) Namespace() string { return "default" }

func (f *fakeTemporal) QueryWorkflow(_ context.Context, id, _, _ string, _ ...any) (converter.EncodedValue, error) {
	answer, exists := f.answers[id]
	if !exists {
		return nil, serviceerror.NewNotFound(id)
	}
	if err, isError := answer.(error); isError {
		return nil, err
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(answer)
	return client.NewValue(payloads), err
}

func (f *fakeTemporal) DescribeWorkflowExecution(
	_ context.Context, id, _ string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	if _, exists := f.answers[id]; !exists {
		return nil, serviceerror.NewNotFound(id)
	}
	info := &workflow.WorkflowExecutionInfo{Status: enums.WORKFLOW_EXECUTION_STATUS_RUNNING}
	if f.closed[id] {
		info.Status = enums.WORKFLOW_EXECUTION_STATUS_TERMINATED
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

func (f *fakeTemporal) ExecuteWorkflow(
	_ context.Context, options client.StartWorkflowOptions, _ any, _ ...any,
) (client.WorkflowRun, error) {
	if _, exists := f.answers[options.ID]; exists {
		return nil, serviceerror.NewWorkflowExecutionAlreadyStarted("", "", "")
	}
	f.record("start", options.ID)
	return nil, nil
}

func (f *fakeTemporal) SignalWorkflow(_ context.Context, id, _, name string, _ any) error {
	f.record("signal", name, id)
	return nil
}

func (f *fakeTemporal) CancelWorkflow(_ context.Context, id, _ string) error {
	f.record("cancel", id)
	return nil
}

func (f *fakeTemporal) UpdateWorkflow(
	ctx context.Context, options client.UpdateWorkflowOptions,
) (client.WorkflowUpdateHandle, error) {
	return updateHandle{result: f.onUpdate(ctx), onGet: func() { f.record("update", options.UpdateName) }}, ctx.Err()
}

type updateHandle struct {
	client.WorkflowUpdateHandle
	result error
	onGet  func()
}

// Get logs the update only if the workflow has carried it out.
func (h updateHandle) Get(context.Context, any) error {
	if h.result == nil {
		h.onGet()
	}
	return h.result
}

var errNoWorker = errors.New("no worker is polling")

type fakeWorkers struct {
	// runWorker is what executes the active run. If it is empty, the run is abandoned.
	runWorker string
	// onCheck is called when a worker proves to be alive. If it is nil, there is no worker.
	onCheck func()
}

func (w *fakeWorkers) DescribeRunWorker(string) string                 { return w.runWorker }
func (w *fakeWorkers) AnnounceRunWorker(context.Context, string) error { return nil }
func (w *fakeWorkers) EnsureRunWorker(context.Context, string) error   { return nil }
func (w *fakeWorkers) StopChangeWorkers()                              {}

func (w *fakeWorkers) CheckAlive(context.Context) error {
	if w.onCheck == nil {
		return errNoWorker
	}
	w.onCheck()
	return nil
}

var errDeclined = errors.New("declined")

// fakeOperator declines every question, unless it has given --yes.
type fakeOperator struct {
	assumesYes    bool
	isInteractive bool
	said          []string
}

func (o *fakeOperator) Actor() string                 { return "bob" }
func (o *fakeOperator) FormatTime(time.Time) string   { return "at noon" }
func (o *fakeOperator) NewProgress() func(watch.View) { return func(watch.View) {} }
func (o *fakeOperator) AssumesYes() bool              { return o.assumesYes }
func (o *fakeOperator) IsInteractive() bool           { return o.isInteractive }

func (o *fakeOperator) Say(format string, args ...any) {
	o.said = append(o.said, fmt.Sprintf(format, args...))
}

func (o *fakeOperator) Confirm(context.Context, string) error {
	if o.assumesYes {
		return nil
	}
	return errDeclined
}

func load(t *testing.T, temporal *fakeTemporal, workers *fakeWorkers) *Cluster {
	t.Helper()
	loaded, err := LoadCluster(t.Context(), temporal, workers, "shop")
	require.NoError(t, err)
	return loaded
}

// newRequest returns a request that needs no stored desired state.
func newRequest(operation cluster.Operation) protocol.Request {
	return protocol.Request{Cluster: "shop", Operation: operation}
}
