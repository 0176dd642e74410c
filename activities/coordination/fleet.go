package coordination

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// runEnrolled adds the register's machines to the applied plan, and applies that to the new ones.
func (a *activities) runEnrolled(ctx context.Context, clusterName string) (none protocol.None, err error) {
	state, err := entity.Cluster(ctx, a.client, clusterName)
	if err != nil || state.UnlessDestroyed().Desired == "" {
		return none, err
	}
	register, err := entity.Fleet(ctx, a.client, state)
	if err != nil {
		return none, err
	}
	// This is repeated when a worker stops, and when the Fleet continues as new. The run must not be.
	for _, run := range state.Runs {
		if startedFor(register, run) {
			return none, a.joinEnrollment(ctx, register, run.WorkflowID)
		}
	}
	if err := a.checkFree(ctx, state); err != nil {
		return none, err
	}
	request, err := a.enrollmentRequest(ctx, state, register)
	if err != nil || len(request.Servers) == 0 {
		return none, err
	}
	// The number of a run that was never admitted is spent.
	for number := state.NextRunNumber(); ; number++ {
		options := client.StartWorkflowOptions{
			ID: protocol.RunID(clusterName, number), TaskQueue: protocol.MainQueue, StaticSummary: "enrollment in " + clusterName,
			WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, WorkflowExecutionErrorWhenAlreadyStarted: true,
		}
		run, err := a.client.ExecuteWorkflow(ctx, options, protocol.RunWorkflow, protocol.RunInput{Request: request})
		if err == nil {
			return none, a.awaitEnrollment(ctx, run, request)
		}
		_, taken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		if !taken {
			return none, err
		}
		open, err := entity.IsOpen(ctx, a.client, options.ID)
		if err != nil {
			return none, err
		}
		if open {
			return none, a.joinEnrollment(ctx, register, options.ID)
		}
	}
}

// startedFor reports whether a run is the one for the register's Running machines.
func startedFor(register enrollment.Registry, run cluster.Run) bool {
	since := register.RunningSince
	return run.RequestedBy == protocol.EnrollmentRequester && !since.IsZero() && !run.StartedAt.Before(since)
}

// joinEnrollment waits for a run that an earlier try has started. It is NotReady if the run is someone else's.
func (a *activities) joinEnrollment(ctx context.Context, register enrollment.Registry, workflowID string) error {
	run, err := entity.Run(ctx, a.client, workflowID)
	if entity.IsNotFound(err) {
		return failure.Permanent.Errorf("%s ended too long ago for Temporal to know how", workflowID)
	}
	if err != nil {
		return err
	}
	if !startedFor(register, run.Progress.Run) {
		return failure.NotReady.Errorf("%s came first", workflowID)
	}
	return a.awaitEnrollment(ctx, a.client.GetWorkflow(ctx, workflowID, ""), run.Request)
}

func (a *activities) checkFree(ctx context.Context, state cluster.State) error {
	holder := state.ActiveRun()
	if holder == nil {
		return nil
	}
	open, err := entity.IsOpen(ctx, a.client, holder.WorkflowID)
	if open {
		return failure.NotReady.Errorf("%s holds the cluster", holder.WorkflowID)
	}
	return err
}

func (a *activities) enrollmentRequest(ctx context.Context, state cluster.State, register enrollment.Registry) (request protocol.Request, err error) {
	applied, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil || applied.Enrollment == nil {
		return request, err
	}
	next, _ := applied.WithMachines(register.EnrolledMachines()) // An apply names those that are left out.
	request = protocol.Request{Cluster: state.Cluster, Operation: cluster.Apply, Credentials: state.Credentials, ExpectedDesired: state.Desired, RequestedBy: protocol.EnrollmentRequester}
	for _, server := range next.Servers {
		if slices.Contains(register.Running, server.Name) {
			request.Servers = append(request.Servers, server.Name)
		}
	}
	encoded, err := json.Marshal(next)
	if err == nil {
		request.Desired, err = a.blobs.Put(ctx, state.Cluster, encoded)
	}
	// What is approved is to destroy nothing.
	if err == nil {
		request.Approved, err = a.blobs.Put(ctx, state.Cluster, []byte("{}"))
	}
	return request, err
}

// awaitEnrollment is NotReady if another run got in first.
func (a *activities) awaitEnrollment(ctx context.Context, run client.WorkflowRun, request protocol.Request) error {
	runErr := run.Get(ctx, nil)
	_, ended := errors.AsType[*temporal.WorkflowExecutionError](runErr)
	if !ended {
		return runErr
	}
	state, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return err
	}
	admitted := slices.ContainsFunc(state.Runs, func(r cluster.Run) bool { return r.WorkflowID == run.GetID() })
	if !temporal.IsCanceledError(runErr) && !state.Destroyed && (!admitted || state.Desired != request.ExpectedDesired && state.Desired != request.Desired) {
		return failure.NotReady.Errorf("another run came first")
	}
	return failure.Permanent.Errorf("%s: %s", run.GetID(), failure.Message(runErr))
}

// forgetMachines takes the servers that a run has removed out of the register, or the next apply would bring them back.
func (a *activities) forgetMachines(ctx context.Context, state cluster.State, end *cluster.RunEnd) error {
	if end == nil || len(end.Removed) == 0 && !end.Destroyed || state.ActiveRun().Nonce != end.Run.Nonce {
		return nil
	}
	if status, err := entity.WorkflowStatus(ctx, a.client, protocol.FleetID(state.Cluster)); err != nil || status == enums.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED || status == enums.WORKFLOW_EXECUTION_STATUS_COMPLETED {
		return err
	}
	amendment := enrollment.Amendment{Forget: dag.Pick(end.Removed, cluster.Names(state.Roster)), Close: end.Destroyed}
	applied, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil {
		return err
	}
	for _, server := range applied.Servers {
		if server.FleetNode.MachineID != "" && slices.Contains(amendment.Forget, server.Name) {
			amendment.ForgetIDs = append(amendment.ForgetIDs, server.FleetNode.MachineID)
		}
	}
	return entity.AmendFleet(ctx, a.client, state, amendment)
}
