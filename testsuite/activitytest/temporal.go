package activitytest

import (
	"context"
	"sync"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
)

// Temporal is a client whose workflows are plain values. A call that it does not implement panics.
type Temporal struct {
	client.Client

	mutex     sync.Mutex
	workflows map[string]*Workflow
}

// Workflow stands in for one workflow.
type Workflow struct {
	// State is the workflow's input, and its answer to every query.
	State  any
	Closed bool
	// Updates has the argument of each update so far. Every update fails with UpdateErr, or returns nothing.
	Updates   []any
	UpdateErr error
}

func newTemporal() *Temporal { return &Temporal{workflows: map[string]*Workflow{}} }

// Add adds an open workflow, in place of any other with this ID.
func (t *Temporal) Add(workflowID string, state any) *Workflow {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.workflows[workflowID] = &Workflow{State: state}
	return t.workflows[workflowID]
}

// Find returns the workflow with this ID, or nil.
func (t *Temporal) Find(workflowID string) *Workflow {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.workflows[workflowID]
}

func notFound(workflowID string) error { return serviceerror.NewNotFound(workflowID + " not found") }

// stateOf encodes a workflow's state, so that the caller gets a copy, as it would over the wire.
func (t *Temporal) stateOf(workflowID string) (*common.Payloads, error) {
	found := t.Find(workflowID)
	if found == nil {
		return nil, notFound(workflowID)
	}
	return converter.GetDefaultDataConverter().ToPayloads(found.State)
}

// QueryWorkflow returns the workflow's state.
func (t *Temporal) QueryWorkflow(_ context.Context, id, _, _ string, _ ...any) (converter.EncodedValue, error) {
	state, err := t.stateOf(id)
	return client.NewValue(state), err
}

// DescribeWorkflowExecution says whether the workflow is running or terminated.
func (t *Temporal) DescribeWorkflowExecution(
	_ context.Context, id, _ string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	found := t.Find(id)
	if found == nil {
		return nil, notFound(id)
	}

	info := &workflow.WorkflowExecutionInfo{Status: enums.WORKFLOW_EXECUTION_STATUS_RUNNING}
	if found.Closed {
		info.Status = enums.WORKFLOW_EXECUTION_STATUS_TERMINATED
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

// SignalWithStartWorkflow adds the workflow, and drops the signal. The blob store writes this way.
func (t *Temporal) SignalWithStartWorkflow(
	_ context.Context, id, _ string, _ any, _ client.StartWorkflowOptions, _ any, args ...any,
) (client.WorkflowRun, error) {
	t.Add(id, args[0])
	return nil, nil
}

// GetWorkflowHistory returns the event that has the workflow's input. The blob store reads this way.
func (t *Temporal) GetWorkflowHistory(
	_ context.Context, id, _ string, _ bool, _ enums.HistoryEventFilterType,
) client.HistoryEventIterator {
	input, err := t.stateOf(id)
	return firstEvent{input: input, err: err}
}

type firstEvent struct {
	input *common.Payloads
	err   error
}

func (firstEvent) HasNext() bool { return true }

func (e firstEvent) Next() (*history.HistoryEvent, error) {
	attributes := &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &history.WorkflowExecutionStartedEventAttributes{Input: e.input},
	}
	return &history.HistoryEvent{Attributes: attributes}, e.err
}

// UpdateWorkflow records the update's argument.
func (t *Temporal) UpdateWorkflow(
	_ context.Context, options client.UpdateWorkflowOptions,
) (client.WorkflowUpdateHandle, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	found := t.workflows[options.WorkflowID]
	if found == nil || found.Closed {
		return nil, notFound(options.WorkflowID)
	}

	found.Updates = append(found.Updates, options.Args[0])
	return updateHandle{err: found.UpdateErr}, nil
}

type updateHandle struct {
	client.WorkflowUpdateHandle
	err error
}

func (h updateHandle) Get(context.Context, any) error { return h.err }

type startOperation struct {
	client.WithStartWorkflowOperation
	input any
}

// NewWithStartWorkflowOperation keeps the workflow's input for UpdateWithStartWorkflow.
func (t *Temporal) NewWithStartWorkflowOperation(
	_ client.StartWorkflowOptions, _ any, args ...any,
) client.WithStartWorkflowOperation {
	return startOperation{input: args[0]}
}

// UpdateWithStartWorkflow adds the workflow unless it is open, and then records the update.
func (t *Temporal) UpdateWithStartWorkflow(
	ctx context.Context, options client.UpdateWithStartWorkflowOptions,
) (client.WorkflowUpdateHandle, error) {
	id := options.UpdateOptions.WorkflowID
	found := t.Find(id)
	if found == nil || found.Closed {
		start, _ := options.StartWorkflowOperation.(startOperation)
		t.Add(id, start.input)
	}
	return t.UpdateWorkflow(ctx, options.UpdateOptions)
}
