// Package entity reads the state of Slipway's workflows from outside them.
package entity

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// IsNotFound reports whether Temporal knows no such workflow or, after a signal, no such open one.
func IsNotFound(err error) bool {
	_, missing := errors.AsType[*serviceerror.NotFound](err)
	return missing
}

// Cluster returns a cluster's last state, also after its workflow has closed. With none, the UID is empty.
func Cluster(ctx context.Context, c client.Client, name string) (cluster.State, error) {
	state, err := query[cluster.State](ctx, c, protocol.ClusterID(name))
	if IsNotFound(err) {
		state.Cluster, err = name, nil
	}
	return state, err
}

// Server returns a server's last state, or a blank one if it has none.
func Server(ctx context.Context, c client.Client, clusterName, name string, filter protocol.StatusFilter) (protocol.ServerState, error) {
	state, err := query[protocol.ServerState](ctx, c, protocol.ServerID(clusterName, name), filter)
	if IsNotFound(err) {
		return EmptyServer(clusterName, name), nil
	}
	return state, err
}

// EmptyServer is the state of a server of which nothing is known.
func EmptyServer(clusterName, name string) protocol.ServerState {
	return protocol.ServerState{Cluster: clusterName, Name: name, Machine: protocol.Machine{ProviderState: protocol.ProviderUnknown}}
}

// Run returns a run's request and progress.
func Run(ctx context.Context, c client.Client, workflowID string) (protocol.RunInput, error) {
	return query[protocol.RunInput](ctx, c, workflowID)
}

func query[T any](ctx context.Context, c client.Client, workflowID string, args ...any) (state T, err error) {
	answer, err := c.QueryWorkflow(ctx, workflowID, "", protocol.StatusQuery, args...)
	if err == nil {
		err = answer.Get(&state)
	}
	return state, err
}

// WorkflowStatus returns how a workflow stands, or the unspecified status if there is no such workflow.
func WorkflowStatus(ctx context.Context, c client.Client, workflowID string) (enums.WorkflowExecutionStatus, error) {
	description, err := c.DescribeWorkflowExecution(ctx, workflowID, "")
	if IsNotFound(err) {
		err = nil
	}
	return description.GetWorkflowExecutionInfo().GetStatus(), err
}

// IsOpen reports whether a workflow exists and has not ended.
func IsOpen(ctx context.Context, c client.Client, workflowID string) (bool, error) {
	status, err := WorkflowStatus(ctx, c, workflowID)
	return IsOpenStatus(status), err
}

// IsOpenStatus reports whether a workflow with this status will go on.
func IsOpenStatus(status enums.WorkflowExecutionStatus) bool {
	return status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING || status == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW ||
		status == enums.WORKFLOW_EXECUTION_STATUS_PAUSED
}

// Servers returns the states of the named servers.
func Servers(ctx context.Context, c client.Client, clusterName string, names []string) ([]protocol.ServerState, error) {
	return FilteredServers(ctx, c, clusterName, names, protocol.StatusFilter{})
}

// FilteredServers is Servers, for a caller that can do with less.
func FilteredServers(ctx context.Context, c client.Client, clusterName string, names []string, filter protocol.StatusFilter) ([]protocol.ServerState, error) {
	states := make([]protocol.ServerState, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64)
	for i, name := range names {
		group.Go(func() (err error) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			states[i], err = Server(ctx, c, clusterName, name, filter)
			return err
		})
	}
	return states, group.Wait()
}

// WaitReason returns what a Preview workflow is waiting for, if anything.
func WaitReason(ctx context.Context, c client.Client, workflowID string) (string, error) {
	return query[string](ctx, c, workflowID)
}

// RunControl returns the commands that a run has had.
func RunControl(ctx context.Context, c client.Client, workflowID string) (control protocol.Control, err error) {
	answer, err := c.QueryWorkflow(ctx, workflowID, "", protocol.ControlQuery)
	if err == nil {
		err = answer.Get(&control)
	}
	return control, err
}
