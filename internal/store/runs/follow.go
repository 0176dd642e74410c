package runs

import (
	"context"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

// InterruptedError means that a command was interrupted while it followed a run. The run itself is not affected.
type InterruptedError struct {
	Request    protocol.Request
	WorkflowID string
	// IsCancelled is true if the run had been cancelled, and had yet to end.
	IsCancelled bool
}

func (e *InterruptedError) Error() string { return "interrupted while following " + e.WorkflowID }

// Unwrap makes the error match context.Canceled.
func (e *InterruptedError) Unwrap() error { return context.Canceled }

// Follow shows a run's progress until the run has ended, and returns the last view of it. If no persistent worker
// executes the run, this process does. If ctx ends first, the error is an *InterruptedError.
func Follow(
	ctx context.Context, c *Cluster, operator Operator, request protocol.Request, workflowID string,
) (watch.View, error) {
	return follow(ctx, c, operator, request, workflowID, func(watch.View) error { return nil })
}

// follow is Follow with a function that is called after each view has been shown, and can end the wait with an error.
func follow(
	ctx context.Context, c *Cluster, operator Operator,
	request protocol.Request, workflowID string, onView func(watch.View) error,
) (watch.View, error) {
	var view watch.View
	servers, err := c.participants(ctx, request)
	if err == nil {
		err = c.workers.EnsureRunWorker(ctx, request.Cluster)
	}
	if err == nil {
		showProgress := operator.NewProgress()
		watcher := watch.New(c.client, request.Cluster, workflowID, servers)
		view, err = watcher.Follow(ctx, func(view watch.View) error {
			showProgress(view)
			if err := onView(view); err != nil {
				return err
			}
			// If slipway server has stopped since the last view, this process takes over.
			return c.workers.EnsureRunWorker(ctx, request.Cluster)
		})
	}

	if ctx.Err() != nil {
		return view, &InterruptedError{Request: request, WorkflowID: workflowID, IsCancelled: view.Run.Control.Cancelled}
	}
	return view, err
}
