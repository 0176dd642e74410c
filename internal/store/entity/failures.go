package entity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
)

const (
	// fewestFailures tells what keeps failing from a worker that has stopped once or twice.
	fewestFailures = 3
	// attachedAfter is how long a script's activity must have lasted for its earlier failures to be over.
	attachedAfter = 15 * time.Second
)

// Failure is an activity or a workflow task that Temporal keeps retrying. No workflow hears of those failures.
type Failure struct {
	WorkflowID string `json:"workflow_id"`
	// Activity is empty for a workflow task.
	Activity    string `json:"activity,omitempty"`
	ActivityID  string `json:"-"`
	Count       int    `json:"failures,omitempty"`
	LastMessage string `json:"last_failure"`
}

// Subject says what fails.
func (f Failure) Subject() string {
	if f.Activity == "" {
		return "workflow " + f.WorkflowID
	}
	return "activity " + f.Activity + " of " + f.WorkflowID
}

func (f Failure) String() string {
	if f.Count == 0 {
		return fmt.Sprintf("%s does not answer: %s", f.Subject(), f.LastMessage)
	}
	return fmt.Sprintf("%s has failed %d times, last with: %s", f.Subject(), f.Count, f.LastMessage)
}

// IsQueryFailure reports whether a query has failed because its workflow's code does.
func IsQueryFailure(err error) bool {
	_, notReady := errors.AsType[*serviceerror.WorkflowNotReady](err)
	_, failed := errors.AsType[*serviceerror.QueryFailed](err)
	return notReady || failed
}

// QueryFailure describes a workflow by the error of a query to it.
func QueryFailure(workflowID string, err error) Failure {
	return Failure{WorkflowID: workflowID, LastMessage: text.Line(err.Error(), 500)}
}

// Client is a connection that knows its namespace.
type Client interface {
	client.Client
	Namespace() string
}

// PendingFailures returns what keeps failing in those of the workflows that are open. It needs no worker.
func PendingFailures(ctx context.Context, c Client, workflowIDs ...string) ([]Failure, error) {
	found := make([][]Failure, len(workflowIDs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, id := range workflowIDs {
		group.Go(func() (err error) {
			found[i], err = failuresOf(ctx, c, id)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

func failuresOf(ctx context.Context, c Client, workflowID string) ([]Failure, error) {
	description, err := c.DescribeWorkflowExecution(ctx, workflowID, "")
	if IsNotFound(err) {
		return nil, nil
	}
	if err != nil || !IsOpenStatus(description.GetWorkflowExecutionInfo().GetStatus()) {
		return nil, err
	}
	var failures []Failure
	for _, pending := range description.GetPendingActivities() {
		if keepsFailing(pending, time.Now()) {
			failures = append(failures, Failure{
				WorkflowID: workflowID, Activity: pending.GetActivityType().GetName(), ActivityID: pending.GetActivityId(),
				Count: int(pending.GetAttempt()) - 1, LastMessage: text.Line(pending.GetLastFailure().GetMessage(), 500),
			})
		}
	}
	// Temporal refuses queries from the third attempt on.
	attempt := int(description.GetPendingWorkflowTask().GetAttempt())
	if attempt < fewestFailures {
		return failures, nil
	}
	last, err := lastTaskFailure(ctx, c, description.GetWorkflowExecutionInfo().GetExecution())
	if last != "" {
		failures = append(failures, Failure{WorkflowID: workflowID, Count: attempt - 1, LastMessage: last})
	}
	return failures, err
}

func keepsFailing(pending *workflowpb.PendingActivityInfo, now time.Time) bool {
	last := pending.GetLastFailure()
	if pending.GetAttempt() <= fewestFailures || last == nil {
		return false
	}
	if last.GetApplicationFailureInfo().GetType() == protocol.DeclinedFailure {
		return false
	}
	attached := pending.GetActivityType().GetName() == string(protocol.RunScript) &&
		pending.GetState() != enums.PENDING_ACTIVITY_STATE_SCHEDULED &&
		now.Sub(pending.GetLastStartedTime().AsTime()) > attachedAfter
	return !attached
}

// lastTaskFailure reads the history from its end. It is empty if the tasks have only timed out, as they do when
// workers are killed or overloaded.
func lastTaskFailure(ctx context.Context, c Client, execution *common.WorkflowExecution) (string, error) {
	request := &workflowservice.GetWorkflowExecutionHistoryReverseRequest{
		Namespace: c.Namespace(), Execution: execution, MaximumPageSize: 50,
	}
	for {
		page, err := c.WorkflowService().GetWorkflowExecutionHistoryReverse(ctx, request)
		if err != nil {
			return "", err
		}
		for _, event := range page.GetHistory().GetEvents() {
			failed := event.GetWorkflowTaskFailedEventAttributes()
			if failed != nil {
				return text.Line(failed.GetCause().String()+": "+failed.GetFailure().GetMessage(), 500), nil
			}
			if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				return "", nil
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return "", nil
		}
	}
}
