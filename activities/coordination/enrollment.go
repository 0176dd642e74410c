package coordination

import (
	"context"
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

// runEnrolled adds a fleet's enrolled machines to the applied desired state, starts an apply for the new ones, and
// waits for it. It fails with NotReady if another run is in the way.
func (a *activities) runEnrolled(ctx context.Context, clusterName string) (protocol.None, error) {
	return protocol.None{}, a.applyToEnrolled(ctx, clusterName)
}

func (a *activities) applyToEnrolled(ctx context.Context, clusterName string) error {
	state, err := a.liveState(ctx, clusterName)
	if err != nil {
		return err
	}
	if state.Desired == "" {
		return nil
	}
	fleet, err := entity.Fleet(ctx, a.client, state)
	if err != nil {
		return err
	}

	// The activity is repeated when a worker stops, and when the Fleet workflow continues as new. The run must not be.
	for _, run := range state.Runs {
		if isEnrollmentRun(fleet, run) {
			return a.attachToEnrollment(ctx, fleet, run.WorkflowID)
		}
	}
	if err := a.checkClusterIsFree(ctx, state); err != nil {
		return err
	}

	request, err := a.enrollmentRequest(ctx, state, fleet)
	if err != nil {
		return err
	}
	if len(request.Servers) == 0 {
		return nil
	}
	return a.startEnrollment(ctx, fleet, request, state.NextRunNumber())
}

// isEnrollmentRun reports whether a run is the one for the machines that the fleet lists as Running.
func isEnrollmentRun(fleet enrollment.Registry, run cluster.Run) bool {
	if run.RequestedBy != protocol.EnrollmentRequester || fleet.RunningSince.IsZero() {
		return false
	}
	return !run.StartedAt.Before(fleet.RunningSince)
}

func (a *activities) checkClusterIsFree(ctx context.Context, state cluster.State) error {
	holder := state.ActiveRun()
	if holder == nil {
		return nil
	}

	isOpen, err := entity.IsOpen(ctx, a.client, holder.WorkflowID)
	if err != nil {
		return err
	}
	if isOpen {
		return failure.NotReady.Errorf("%s holds the cluster", holder.WorkflowID)
	}
	return nil
}

// enrollmentRequest stores the desired state with the enrolled machines, and returns the request to apply it.
// The request has no servers if there is nothing to do.
func (a *activities) enrollmentRequest(
	ctx context.Context, state cluster.State, fleet enrollment.Registry,
) (protocol.Request, error) {
	applied, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil {
		return protocol.Request{}, err
	}
	if applied.Enrollment == nil {
		return protocol.Request{}, nil
	}

	// Machines that do not fit are left out without a word. An operator's next apply names them.
	want, _ := applied.WithMachines(fleet.EnrolledMachines())
	wantDigest, err := putJSON(ctx, a.blobs, state.Cluster, want)
	if err != nil {
		return protocol.Request{}, err
	}

	// With an empty change set as its approval, the run fails if it would destroy anything, and waits for nobody.
	emptyChangeSet, err := a.blobs.Put(ctx, state.Cluster, []byte("{}"))
	if err != nil {
		return protocol.Request{}, err
	}

	request := protocol.Request{
		Cluster:         state.Cluster,
		Operation:       cluster.Apply,
		Desired:         wantDigest,
		Credentials:     state.Credentials,
		Approved:        emptyChangeSet,
		ExpectedDesired: state.Desired,
		RequestedBy:     protocol.EnrollmentRequester,
	}
	for _, server := range want.Servers {
		if slices.Contains(fleet.Running, server.Name) {
			request.Servers = append(request.Servers, server.Name)
		}
	}
	return request, nil
}

// startEnrollment starts the run under the first free number, and waits for it.
// A number may be taken by a run that was never admitted, and that the cluster therefore does not know.
func (a *activities) startEnrollment(
	ctx context.Context, fleet enrollment.Registry, request protocol.Request, firstNumber int,
) error {
	for number := firstNumber; ; number++ {
		options := client.StartWorkflowOptions{
			ID:                                       protocol.RunID(request.Cluster, number),
			TaskQueue:                                protocol.MainQueue,
			StaticSummary:                            "enrollment in " + request.Cluster,
			WorkflowIDReusePolicy:                    enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
			WorkflowExecutionErrorWhenAlreadyStarted: true,
		}
		run, err := a.client.ExecuteWorkflow(ctx, options, protocol.RunWorkflow, protocol.RunInput{Request: request})
		if err == nil {
			return a.awaitEnrollment(ctx, run, request)
		}
		_, isTaken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		if !isTaken {
			return err
		}

		isOpen, err := entity.IsOpen(ctx, a.client, options.ID)
		if err != nil {
			return err
		}
		if isOpen {
			return a.attachToEnrollment(ctx, fleet, options.ID)
		}
	}
}

// attachToEnrollment waits for a run that an earlier attempt has started. It is NotReady if the run is someone else's.
func (a *activities) attachToEnrollment(ctx context.Context, fleet enrollment.Registry, workflowID string) error {
	run, err := entity.Run(ctx, a.client, workflowID)
	if entity.IsNotFound(err) {
		return failure.Permanent.Errorf("%s ended so long ago that Temporal has deleted its result", workflowID)
	}
	if err != nil {
		return err
	}

	if !isEnrollmentRun(fleet, run.Progress.Run) {
		return failure.NotReady.Errorf("%s came first", workflowID)
	}
	return a.awaitEnrollment(ctx, a.client.GetWorkflow(ctx, workflowID, ""), run.Request)
}

// awaitEnrollment waits for the run to end. It is NotReady if the run failed only because another run got in first.
func (a *activities) awaitEnrollment(ctx context.Context, run client.WorkflowRun, request protocol.Request) error {
	runErr := run.Get(ctx, nil)
	_, runHasFailed := errors.AsType[*temporal.WorkflowExecutionError](runErr)
	if !runHasFailed {
		return runErr
	}

	state, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return err
	}
	wasAdmitted := slices.ContainsFunc(state.Runs, func(r cluster.Run) bool { return r.WorkflowID == run.GetID() })
	wasSuperseded := state.Desired != request.ExpectedDesired && state.Desired != request.Desired
	mayRetry := !temporal.IsCanceledError(runErr) && !state.Destroyed
	if mayRetry && (!wasAdmitted || wasSuperseded) {
		return failure.NotReady.Errorf("another run came first")
	}
	return failure.Permanent.Errorf("%s: %s", run.GetID(), failure.Message(runErr))
}

// forgetRemovedMachines takes the servers that a run has removed out of the fleet's registry.
// Otherwise the next apply would bring them back.
func (a *activities) forgetRemovedMachines(ctx context.Context, state cluster.State, end cluster.RunEnd) error {
	removedAnything := len(end.Removed) > 0 || end.Destroyed
	if !removedAnything || !state.IsHeldBy(end.Run.Nonce) {
		return nil
	}

	status, err := entity.WorkflowStatus(ctx, a.client, protocol.FleetID(state.Cluster))
	if err != nil {
		return err
	}
	// The cluster has never had a fleet, or has closed it. A terminated fleet still counts, since it will be restarted.
	if status == enums.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED || status == enums.WORKFLOW_EXECUTION_STATUS_COMPLETED {
		return nil
	}

	applied, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil {
		return err
	}
	amendment := enrollment.Amendment{
		Forget: dag.Pick(end.Removed, cluster.Names(state.Roster)),
		Close:  end.Destroyed,
	}
	for _, server := range applied.Servers {
		if server.FleetNode.MachineID != "" && slices.Contains(amendment.Forget, server.Name) {
			amendment.ForgetIDs = append(amendment.ForgetIDs, server.FleetNode.MachineID)
		}
	}
	return entity.AmendFleet(ctx, a.client, state, amendment)
}
