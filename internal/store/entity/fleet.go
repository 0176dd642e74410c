package entity

import (
	"context"
	"math"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/protocol"
)

// Fleet returns a cluster's register, which is blank if it has none, or that of an earlier cluster of this name.
func Fleet(ctx context.Context, c client.Client, state cluster.State) (enrollment.Registry, error) {
	register, err := query[enrollment.Registry](ctx, c, protocol.FleetID(state.Cluster))
	if IsNotFound(err) || err == nil && (register.Closed || state.Destroyed || register.UID != state.UID) {
		return enrollment.Registry{Cluster: state.Cluster, UID: state.UID}, nil
	}
	return register, err
}

// EnrollmentTokens returns none if the Fleet workflow is not open.
func EnrollmentTokens(ctx context.Context, c client.Client, clusterName string) (tokens []enrollment.Token, err error) {
	answer, err := c.QueryWorkflow(ctx, protocol.FleetID(clusterName), "", protocol.TokensQuery)
	if err == nil {
		err = answer.Get(&tokens)
	} else if IsNotFound(err) {
		err = nil
	}
	return tokens, err
}

// SubmitProposal puts a proposal to the register. One that meets the workflow as it continues as new is turned away, and so is made again.
func SubmitProposal(ctx context.Context, c client.Client, state cluster.State, proposal enrollment.Proposal) (enrollment.Decision, error) {
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		verdict, err := updateFleet[enrollment.Decision](ctx, c, state, protocol.ClaimUpdate, proposal)
		if err == nil || ctx.Err() != nil || pause > 5*time.Second {
			return verdict, err
		}
		time.Sleep(pause)
	}
}

// AmendFleet changes the register.
func AmendFleet(ctx context.Context, c client.Client, state cluster.State, amendment enrollment.Amendment) error {
	_, err := updateFleet[protocol.None](ctx, c, state, protocol.AmendUpdate, amendment)
	return err
}

// updateFleet starts the workflow if it is not open: from its last state, if someone has terminated it.
func updateFleet[Out, In any](ctx context.Context, c client.Client, state cluster.State, name string, input In) (result Out, err error) {
	id := protocol.FleetID(state.Cluster)
	update := client.UpdateWorkflowOptions{WorkflowID: id, UpdateName: name, Args: []any{input}, WaitForStage: client.WorkflowUpdateStageCompleted}
	handle, err := c.UpdateWorkflow(ctx, update)
	if IsNotFound(err) {
		var register enrollment.Registry
		register, err = Fleet(ctx, c, state)
		if err != nil {
			return result, err
		}
		start := c.NewWithStartWorkflowOperation(client.StartWorkflowOptions{
			ID: id, TaskQueue: protocol.MainQueue, WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING, StaticSummary: "machines of " + state.Cluster,
		}, protocol.FleetWorkflow, register)
		handle, err = c.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{StartWorkflowOperation: start, UpdateOptions: update})
	}
	if err == nil {
		err = handle.Get(ctx, &result)
	}
	return result, err
}

// BuildProposal works out what the applied plan says of a claim.
func BuildProposal(ctx context.Context, c client.Client, state cluster.State, applied *desired.Cluster, claim enrollment.Claim, template string) (enrollment.Proposal, error) {
	var known enrollment.KnownServer
	server := enrollment.FindServer(applied, claim.MachineID)
	if server != nil {
		last, err := Server(ctx, c, state.Cluster, server.Name, protocol.StatusFilter{EventsAfter: math.MaxInt32})
		if err != nil {
			return enrollment.Proposal{}, err
		}
		known = enrollment.KnownServer{HostKey: last.HostKey, TasksCompleted: !last.Removed && last.NodeState() != desired.NodeFailed && last.NodeState() != desired.NodePending}
	}
	return enrollment.Propose(applied, cluster.Names(state.Roster), claim, known, template), nil
}
