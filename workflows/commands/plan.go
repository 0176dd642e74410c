package commands

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/planner"
)

// PlanWorkflow computes and stores the change set of a request, and returns its summary.
// It answers the status query with what it is waiting for.
func PlanWorkflow(ctx workflow.Context, request protocol.Request) (protocol.PlanSummary, error) {
	waitingFor := ""
	queryStatus := func() (string, error) { return waitingFor, nil }
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, queryStatus); err != nil {
		return protocol.PlanSummary{}, err
	}

	interactive := planner.Planner{WaitingFor: &waitingFor, Interactive: true}
	_, summary, err := interactive.Plan(ctx, request)
	return summary, err
}
