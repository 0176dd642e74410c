// Package wf holds the helpers that every workflow uses.
//
// Start with Execute, which runs one activity. There are two layers of retries. Temporal retries an activity whose
// worker died or whose error is unclassified, as Options sets up. A classified failure comes back to the workflow,
// where RetryPolicy retries those that may pass, shows what is being waited for, and gives up after a timeout.
package wf

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
)

const (
	// HeartbeatTimeout is how long a dead worker goes unnoticed.
	HeartbeatTimeout = 12 * time.Second
	// ReadyTimeout limits the wait for something that answers but has not finished, such as a boot.
	ReadyTimeout = 30 * time.Minute
	// BriefTimeout limits the retries for a host or an API while someone is waiting for a prompt answer.
	BriefTimeout = 20 * time.Second
)

// Options returns the default activity options, with a summary for Temporal Web.
// Temporal retries the activity without limit, which is safe because every activity can be repeated.
func Options(summary string) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary:             summary,
		StartToCloseTimeout: 10 * time.Minute,
		HeartbeatTimeout:    HeartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 500 * time.Millisecond,
			MaximumInterval: 5 * time.Second,
		},
	}
}

// WaitForCancelOptions is Options for a change whose outcome must be known even after a cancel, such as the creation of
// a server. The workflow waits for the cancelled activity to return.
func WaitForCancelOptions(summary string) workflow.ActivityOptions {
	options := Options(summary)
	options.WaitForCancellation = true
	return options
}

// Execute runs an activity on the queue that its definition names, and waits for the result.
// It schedules nothing if ctx is cancelled already.
func Execute[In, Out any](
	ctx workflow.Context, options workflow.ActivityOptions, activity protocol.Activity[In, Out], input In,
) (Out, error) {
	if err := ctx.Err(); err != nil {
		var zero Out
		return zero, err
	}
	return Start(ctx, options, activity, input).Get(ctx)
}

// Start schedules an activity on the queue that its definition names, and does not wait for it.
func Start[In, Out any](
	ctx workflow.Context, options workflow.ActivityOptions, activity protocol.Activity[In, Out], input In,
) Future[Out] {
	options.TaskQueue = activity.Queue()
	ctx = workflow.WithActivityOptions(ctx, options)
	return Future[Out]{future: workflow.ExecuteActivity(ctx, activity.Name(), input)}
}

// Future is the typed result of an activity that has been started.
type Future[Out any] struct {
	future workflow.Future
}

// IsReady reports whether the activity has ended.
func (f Future[Out]) IsReady() bool {
	return f.future.IsReady()
}

// Get waits for the activity to end, and returns its result.
func (f Future[Out]) Get(ctx workflow.Context) (Out, error) {
	var result Out
	err := f.future.Get(ctx, &result)
	return result, err
}
