package commands

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/planner"
)

// PreviewWorkflow stores what a request would do. It takes no cluster, changes no state, and
// uses the queue that changes nothing.
func PreviewWorkflow(ctx workflow.Context, request protocol.Request) (protocol.Outline, error) {
	look := planner.Planner{Waiting: new(string), Interactive: true}
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (string, error) { return *look.Waiting, nil }); err != nil {
		return protocol.Outline{}, err
	}
	_, outline, err := look.Plan(ctx, request)
	return outline, err
}
