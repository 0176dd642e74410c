package entity

import (
	"context"
	"math"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/protocol"
)

// Fleet returns the registry of the machines that have phoned home to a cluster. The registry is empty if the cluster
// has none, or if the one in Temporal belongs to an earlier cluster of the same name.
func Fleet(ctx context.Context, c client.Client, state cluster.State) (enrollment.Registry, error) {
	empty := enrollment.Registry{Cluster: state.Cluster, UID: state.UID}
	registry, err := query[enrollment.Registry](ctx, c, protocol.FleetID(state.Cluster), protocol.StatusQuery)
	if IsNotFound(err) {
		return empty, nil
	}
	if err != nil {
		return registry, err
	}

	isObsolete := registry.Closed || state.Destroyed || registry.UID != state.UID
	if isObsolete {
		return empty, nil
	}
	return registry, nil
}

// EnrollmentTokens returns a cluster's enrollment tokens, or none if it has no Fleet workflow.
func EnrollmentTokens(ctx context.Context, c client.Client, clusterName string) ([]enrollment.Token, error) {
	tokens, err := query[[]enrollment.Token](ctx, c, protocol.FleetID(clusterName), protocol.TokensQuery)
	if IsNotFound(err) {
		return nil, nil
	}
	return tokens, err
}

// BuildProposal matches a machine's claim against the applied desired state, and against the state of the server that
// the machine already is, if any. A non-empty template overrides the enrollment rules.
func BuildProposal(
	ctx context.Context, c client.Client, state cluster.State,
	applied *desired.Cluster, claim enrollment.Claim, template string,
) (enrollment.Proposal, error) {
	var known enrollment.KnownServer
	server := enrollment.FindServer(applied, claim.MachineID)
	if server != nil {
		withoutEvents := protocol.StatusFilter{EventsAfter: math.MaxInt32}
		current, err := Server(ctx, c, state.Cluster, server.Name, withoutEvents)
		if err != nil {
			return enrollment.Proposal{}, err
		}

		nodeState := current.NodeState()
		known = enrollment.KnownServer{
			HostKey:        current.HostKey,
			TasksCompleted: !current.Removed && nodeState != desired.NodeFailed && nodeState != desired.NodePending,
		}
	}
	return enrollment.Propose(applied, cluster.Names(state.Roster), claim, known, template), nil
}

// SubmitProposal has the Fleet workflow decide on a proposal. The workflow rejects updates while it continues as new,
// so a failed update is retried, for about six seconds in all.
func SubmitProposal(
	ctx context.Context, c client.Client, state cluster.State, proposal enrollment.Proposal,
) (enrollment.Decision, error) {
	var decision enrollment.Decision
	var updateErr error
	backoff := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 8}
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (bool, error) {
		decision, updateErr = updateFleet[enrollment.Decision](ctx, c, state, protocol.ClaimUpdate, proposal)
		return updateErr == nil, nil
	})
	if updateErr != nil {
		return decision, updateErr
	}
	return decision, err
}

// AmendFleet changes a cluster's registry of machines.
func AmendFleet(ctx context.Context, c client.Client, state cluster.State, amendment enrollment.Amendment) error {
	_, err := updateFleet[protocol.None](ctx, c, state, protocol.AmendUpdate, amendment)
	return err
}

// updateFleet sends an update to the Fleet workflow, and starts the workflow if it is not open.
func updateFleet[Out, In any](
	ctx context.Context, c client.Client, state cluster.State, updateName string, input In,
) (Out, error) {
	var result Out
	update := client.UpdateWorkflowOptions{
		WorkflowID:   protocol.FleetID(state.Cluster),
		UpdateName:   updateName,
		Args:         []any{input},
		WaitForStage: client.WorkflowUpdateStageCompleted,
	}
	handle, err := c.UpdateWorkflow(ctx, update)
	if IsNotFound(err) {
		handle, err = startFleetWithUpdate(ctx, c, state, update)
	}
	if err != nil {
		return result, err
	}
	err = handle.Get(ctx, &result)
	return result, err
}

// startFleetWithUpdate starts the Fleet workflow from its last state, so that terminating it loses nothing.
func startFleetWithUpdate(
	ctx context.Context, c client.Client, state cluster.State, update client.UpdateWorkflowOptions,
) (client.WorkflowUpdateHandle, error) {
	registry, err := Fleet(ctx, c, state)
	if err != nil {
		return nil, err
	}

	startOptions := client.StartWorkflowOptions{
		ID:                       update.WorkflowID,
		TaskQueue:                protocol.MainQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary:            "machines of " + state.Cluster,
	}
	return c.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
		StartWorkflowOperation: c.NewWithStartWorkflowOperation(startOptions, protocol.FleetWorkflow, registry),
		UpdateOptions:          update,
	})
}
