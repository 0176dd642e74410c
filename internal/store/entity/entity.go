// Package entity reads and updates Slipway's long-lived workflows from outside them: Cluster, Server, Run, Publisher
// and Fleet. Temporal is the only store, so this is Slipway's data access layer. Commands and activities both use it.
//
// Start with Cluster in cluster.go and Server in server.go. Reads are queries, so they need a worker but add nothing
// to a history. failures.go explains why a workflow makes no progress, and needs no worker.
package entity

import (
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/protocol"
)

// Client is a Temporal client that knows its namespace, which raw service calls need.
type Client interface {
	client.Client
	Namespace() string
}

// IsNotFound reports whether Temporal knows no such workflow. For a signal or an update it is also true of a
// workflow that has closed.
func IsNotFound(err error) bool {
	_, notFound := errors.AsType[*serviceerror.NotFound](err)
	return notFound
}

// WorkflowStatus returns a workflow's execution status, or the unspecified status if there is no such workflow.
func WorkflowStatus(ctx context.Context, c client.Client, workflowID string) (enums.WorkflowExecutionStatus, error) {
	description, err := c.DescribeWorkflowExecution(ctx, workflowID, "")
	if IsNotFound(err) {
		return enums.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED, nil
	}
	return description.GetWorkflowExecutionInfo().GetStatus(), err
}

// IsOpen reports whether a workflow exists and has not ended.
func IsOpen(ctx context.Context, c client.Client, workflowID string) (bool, error) {
	status, err := WorkflowStatus(ctx, c, workflowID)
	return IsOpenStatus(status), err
}

// IsOpenStatus reports whether a workflow with this status has not ended. One that has continued as new has not.
func IsOpenStatus(status enums.WorkflowExecutionStatus) bool {
	return status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING ||
		status == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW ||
		status == enums.WORKFLOW_EXECUTION_STATUS_PAUSED
}

// WaitReason returns what a Plan or Sync workflow is waiting for, or "" if it is not waiting.
func WaitReason(ctx context.Context, c client.Client, workflowID string) (string, error) {
	return query[string](ctx, c, workflowID, protocol.StatusQuery)
}

// query queries a workflow's latest execution, whether it is open or closed.
func query[T any](ctx context.Context, c client.Client, workflowID, queryType string, args ...any) (T, error) {
	var result T
	encoded, err := c.QueryWorkflow(ctx, workflowID, "", queryType, args...)
	if err != nil {
		return result, err
	}
	err = encoded.Get(&result)
	return result, err
}
