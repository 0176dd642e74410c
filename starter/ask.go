package starter

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// ask has a worker run a workflow that takes no cluster, and returns its result.
func ask[Out, In any](ctx context.Context, t *target, workflowType, id string, input In) (result Out, err error) {
	options := client.StartWorkflowOptions{ID: id + "/" + uuid.NewString(), TaskQueue: protocol.MainQueue, WorkflowExecutionTimeout: 3 * time.Hour}
	run, err := t.session.ExecuteWorkflow(ctx, options, workflowType, input)
	if err != nil {
		return result, err
	}
	defer t.watchFailures(ctx, options.ID)()
	switch err := run.Get(ctx, &result); {
	case ctx.Err() != nil:
		_ = t.session.CancelWorkflow(context.WithoutCancel(ctx), options.ID, "") // It would time out anyway.
		return result, ctx.Err()
	case err != nil:
		return result, errors.New(failure.Message(err))
	}
	return result, nil
}
