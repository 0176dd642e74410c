package commands

import (
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	// logsIdleTimeout is how long a Logs workflow stays open without a request.
	logsIdleTimeout = time.Minute
	// maxReadAttempts is low, since someone is waiting for the answer.
	maxReadAttempts = 3
)

// LogsWorkflow lets a command read logs and fetched files, and compare secrets, through a worker.
//
// It ends when it is retired, has been idle, or has a long history. It holds no state, so the command's next request
// simply starts another.
func LogsWorkflow(ctx workflow.Context) error {
	requests := 0
	err := errors.Join(
		serveWithActivity(ctx, &requests, protocol.ReadUpdate, "read a log", protocol.ReadLog),
		serveWithActivity(ctx, &requests, protocol.FetchUpdate, "seal fetched files for a command", protocol.ResealFetched),
		serveWithActivity(ctx, &requests, protocol.CompareUpdate, "compare secrets", protocol.CompareSecrets),
	)
	if err != nil {
		return err
	}

	retire := workflow.GetSignalChannel(ctx, protocol.RetireSignal)
	shouldEnd := func() bool { return retire.Len() > 0 || wf.ShouldContinueAsNew(ctx) }
	for !shouldEnd() {
		requestsBefore := requests
		if _, err := workflow.AwaitWithTimeout(ctx, logsIdleTimeout, shouldEnd); err != nil {
			return err
		}
		if requests == requestsBefore {
			break
		}
	}

	retire.ReceiveAsync(nil) // The SDK warns of a signal that is left unread.
	return workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) })
}

// serveWithActivity sets a handler that answers an update with an activity, and counts the update in requests.
func serveWithActivity[In, Out any](
	ctx workflow.Context, requests *int, update, summary string, activity protocol.Activity[In, Out],
) error {
	return workflow.SetUpdateHandler(ctx, update, func(ctx workflow.Context, request In) (Out, error) {
		*requests++

		options := wf.Options(summary)
		options.RetryPolicy.MaximumAttempts = maxReadAttempts
		return wf.Execute(ctx, options, activity, request)
	})
}
