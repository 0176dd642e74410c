package entity

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/protocol"
)

// Run returns a run's request and progress.
func Run(ctx context.Context, c client.Client, workflowID string) (protocol.RunInput, error) {
	return query[protocol.RunInput](ctx, c, workflowID, protocol.StatusQuery)
}

// RunControl returns whether a run is paused or cancelled. The answer is much smaller than that of Run.
func RunControl(ctx context.Context, c client.Client, workflowID string) (protocol.Control, error) {
	return query[protocol.Control](ctx, c, workflowID, protocol.ControlQuery)
}
