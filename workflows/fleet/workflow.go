// Package fleet holds the Fleet workflow, which keeps a cluster's enrollment registry, and starts a run for the
// machines that have enrolled.
//
// Start with Workflow. Whether a machine is admitted is decided in package enrollment.
package fleet

import (
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// Workflow stays open until an amendment closes the registry, which the destruction of the cluster does.
func Workflow(ctx workflow.Context, registry enrollment.Registry) error {
	ctx = wf.Uncancellable(ctx)
	if err := setHandlers(ctx, &registry); err != nil {
		return err
	}

	attributes := wf.SearchAttributes{Cluster: registry.Cluster}
	attributes.Upsert(ctx, "ready")
	workflow.Go(ctx, func(ctx workflow.Context) { runDueServers(ctx, &registry) })

	err := workflow.Await(ctx, func() bool {
		return workflow.AllHandlersFinished(ctx) && (registry.Closed || wf.ShouldContinueAsNew(ctx))
	})
	if err != nil || registry.Closed {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, protocol.FleetWorkflow, registry)
}

func setHandlers(ctx workflow.Context, registry *enrollment.Registry) error {
	queryRegistry := func() (enrollment.Registry, error) { return *registry, nil }
	queryTokens := func() ([]enrollment.Token, error) { return registry.Tokens, nil }

	claim := func(ctx workflow.Context, proposal enrollment.Proposal) (enrollment.Decision, error) {
		return registry.Admit(proposal, workflow.Now(ctx)), nil
	}
	amend := func(ctx workflow.Context, amendment enrollment.Amendment) (protocol.None, error) {
		registry.Amend(amendment, workflow.Now(ctx))
		return protocol.None{}, nil
	}

	return errors.Join(
		workflow.SetQueryHandler(ctx, protocol.StatusQuery, queryRegistry),
		workflow.SetQueryHandler(ctx, protocol.TokensQuery, queryTokens),
		workflow.SetUpdateHandler(ctx, protocol.ClaimUpdate, claim),
		workflow.SetUpdateHandler(ctx, protocol.AmendUpdate, amend),
	)
}
