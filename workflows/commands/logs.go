package commands

import (
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// LogsWorkflow lets a command read logs and fetched files through a worker, which has the keys and the route to
// the hosts. It ends when told, left alone or long; the reader's next page starts another.
func LogsWorkflow(ctx workflow.Context) error {
	reads := 0
	err := errors.Join(
		relay(ctx, &reads, protocol.ReadUpdate, "read a log", protocol.ReadLog),
		relay(ctx, &reads, protocol.FetchUpdate, "hand over fetched files", protocol.ResealFetched),
		relay(ctx, &reads, protocol.CompareUpdate, "compare secrets", protocol.CompareSecrets),
	)
	if err != nil {
		return err
	}
	retire := workflow.GetSignalChannel(ctx, protocol.RetireSignal)
	over := func() bool { return retire.Len() > 0 || wf.ShouldContinueAsNew(ctx) }
	for before := -1; reads != before && !over(); {
		before = reads
		if _, err := workflow.AwaitWithTimeout(ctx, time.Minute, over); err != nil {
			return err
		}
	}
	retire.ReceiveAsync(nil)
	return workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) })
}

// relay answers an update with an activity, and counts it.
func relay[In, Out any](ctx workflow.Context, count *int, update, summary string, name protocol.Activity[In, Out]) error {
	return workflow.SetUpdateHandler(ctx, update, func(ctx workflow.Context, request In) (Out, error) {
		*count++
		o := wf.Options(summary)
		o.RetryPolicy.MaximumAttempts = 3
		return wf.Execute(ctx, o, name, request)
	})
}
