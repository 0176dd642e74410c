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
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
)

const (
	// minFailures is how often something must fail before it is reported. One or two failures may only mean that a
	// worker was stopped.
	minFailures = 3
	// scriptAttachedAfter is how long a retry of the RunScript activity must have been running to count as attached to
	// its script. Such an activity lasts as long as the script, and its earlier failures no longer matter.
	scriptAttachedAfter = 15 * time.Second

	maxMessageLength  = 500
	parallelDescribes = 16
	historyPageSize   = 50
)

// Failure is an activity or a workflow task that Temporal keeps retrying. Workflow code never sees such failures, so
// no workflow's status can report them.
type Failure struct {
	WorkflowID string `json:"workflow_id"`
	// Activity is the activity's type. It is empty for a workflow task.
	Activity   string `json:"activity,omitempty"`
	ActivityID string `json:"-"`
	// Count is the number of failed attempts. It is zero if all that is known is that a query failed.
	Count       int    `json:"failures,omitempty"`
	LastMessage string `json:"last_failure"`
}

// Subject names the workflow or the activity that fails.
func (f Failure) Subject() string {
	if f.Activity == "" {
		return "workflow " + f.WorkflowID
	}
	return "activity " + f.Activity + " of " + f.WorkflowID
}

// String describes the failure in one line.
func (f Failure) String() string {
	if f.Count == 0 {
		return fmt.Sprintf("%s does not answer: %s", f.Subject(), f.LastMessage)
	}
	return fmt.Sprintf("%s has failed %d times, last with: %s", f.Subject(), f.Count, f.LastMessage)
}

// IsQueryFailure reports whether a query failed because the workflow's code fails, for example by a panic or a
// nondeterminism error.
func IsQueryFailure(err error) bool {
	_, notReady := errors.AsType[*serviceerror.WorkflowNotReady](err)
	_, failed := errors.AsType[*serviceerror.QueryFailed](err)
	return notReady || failed
}

// QueryFailure returns the Failure of a workflow of which only the error of a query is known.
func QueryFailure(workflowID string, err error) Failure {
	return Failure{WorkflowID: workflowID, LastMessage: text.Line(err.Error(), maxMessageLength)}
}

// PendingFailures returns what Temporal keeps retrying in those of the workflows that are open. It needs no worker.
func PendingFailures(ctx context.Context, c Client, workflowIDs ...string) ([]Failure, error) {
	byWorkflow := make([][]Failure, len(workflowIDs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDescribes)
	for i, workflowID := range workflowIDs {
		group.Go(func() error {
			failures, err := pendingFailuresOf(ctx, c, workflowID)
			byWorkflow[i] = failures
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(byWorkflow...), err
}

// pendingFailuresOf returns a workflow's failing activities and, last, its failing workflow task.
func pendingFailuresOf(ctx context.Context, c Client, workflowID string) ([]Failure, error) {
	description, err := c.DescribeWorkflowExecution(ctx, workflowID, "")
	if IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	info := description.GetWorkflowExecutionInfo()
	if !IsOpenStatus(info.GetStatus()) {
		return nil, nil
	}

	var failures []Failure
	for _, activity := range description.GetPendingActivities() {
		if keepsFailing(activity, time.Now()) {
			failures = append(failures, Failure{
				WorkflowID:  workflowID,
				Activity:    activity.GetActivityType().GetName(),
				ActivityID:  activity.GetActivityId(),
				Count:       int(activity.GetAttempt()) - 1,
				LastMessage: text.Line(activity.GetLastFailure().GetMessage(), maxMessageLength),
			})
		}
	}

	// Temporal refuses queries from a workflow task's third attempt on, so that is when an explanation is needed.
	attempt := int(description.GetPendingWorkflowTask().GetAttempt())
	if attempt < minFailures {
		return failures, nil
	}
	message, err := lastWorkflowTaskFailure(ctx, c, info.GetExecution())
	if message != "" {
		failures = append(failures, Failure{WorkflowID: workflowID, Count: attempt - 1, LastMessage: message})
	}
	return failures, err
}

// keepsFailing reports whether a pending activity has failed often enough, and recently enough, to be reported.
func keepsFailing(activity *workflowpb.PendingActivityInfo, now time.Time) bool {
	lastFailure := activity.GetLastFailure()
	if activity.GetAttempt() <= minFailures || lastFailure == nil {
		return false
	}
	// A worker that declines an activity leaves it for another worker. Nothing is wrong with the activity.
	if lastFailure.GetApplicationFailureInfo().GetType() == protocol.DeclinedFailure {
		return false
	}

	isScript := activity.GetActivityType().GetName() == string(protocol.RunScript)
	isRunning := activity.GetState() != enums.PENDING_ACTIVITY_STATE_SCHEDULED
	runningFor := now.Sub(activity.GetLastStartedTime().AsTime())
	isAttached := isScript && isRunning && runningFor > scriptAttachedAfter
	return !isAttached
}

// lastWorkflowTaskFailure reads a history backwards, and returns why its latest workflow task failed. It returns ""
// if the tasks since the last completed one have only timed out, as they do when workers are killed or overloaded.
func lastWorkflowTaskFailure(ctx context.Context, c Client, execution *common.WorkflowExecution) (string, error) {
	request := &workflowservice.GetWorkflowExecutionHistoryReverseRequest{
		Namespace:       c.Namespace(),
		Execution:       execution,
		MaximumPageSize: historyPageSize,
	}
	for {
		page, err := c.WorkflowService().GetWorkflowExecutionHistoryReverse(ctx, request)
		if err != nil {
			return "", err
		}

		for _, event := range page.GetHistory().GetEvents() {
			failed := event.GetWorkflowTaskFailedEventAttributes()
			if failed != nil {
				message := failed.GetCause().String() + ": " + failed.GetFailure().GetMessage()
				return text.Line(message, maxMessageLength), nil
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
