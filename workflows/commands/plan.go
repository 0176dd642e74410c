package commands

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/planner"
)

// PlanWorkflow stores what a request would do. It takes no cluster, changes no state, and
// uses the queue that changes nothing.
func PlanWorkflow(ctx workflow.Context, request protocol.Request) (protocol.PlanSummary, error) {
	look := planner.Planner{WaitingFor: new(string), Interactive: true}
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (string, error) { return *look.WaitingFor, nil }); err != nil {
		return protocol.PlanSummary{}, err
	}
	_, outline, err := look.Plan(ctx, request)
	return outline, err
}
