// Package wf has what every workflow needs: running activities, retrying, polling, metrics and search attributes.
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
	// ReadyTimeout bounds a wait for something that answers but is not finished, such as a boot.
	ReadyTimeout = 30 * time.Minute
	// BriefTimeout is the patience for a host or an API while someone waits for a prompt answer.
	BriefTimeout = 20 * time.Second
)

// Options leave to Temporal the retries after a dead worker or a cut connection.
// Every activity can be repeated, and classified failures come back at once.
func Options(summary string) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary:             summary,
		StartToCloseTimeout: 10 * time.Minute,
		HeartbeatTimeout:    HeartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumInterval: 5 * time.Second},
	}
}

// WaitForCancelOptions is a change that is seen through even when cancelled, so that what it made is known.
func WaitForCancelOptions(summary string) workflow.ActivityOptions {
	o := Options(summary)
	o.WaitForCancellation = true
	return o
}

// Execute runs an activity on the queue that its definition names, and waits for the result.
func Execute[In, Out any](ctx workflow.Context, o workflow.ActivityOptions, name protocol.Activity[In, Out], input In) (Out, error) {
	var result Out
	if err := ctx.Err(); err != nil {
		return result, err
	}
	o.TaskQueue = name.Queue()
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, o), name.Name(), input).Get(ctx, &result)
	return result, err
}
