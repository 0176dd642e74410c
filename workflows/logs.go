package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
)

// logsWorkflow lets a command read logs and fetched files through a worker, which has the keys and the route to
// the hosts. It ends when told, left alone or long; the reader's next page starts another.
func logsWorkflow(ctx workflow.Context) error {
	reads := 0
	err := workflow.SetUpdateHandler(ctx, protocol.ReadUpdate, func(ctx workflow.Context, request protocol.LogRequest) (protocol.LogPage, error) {
		reads++
		o := bookkeeping("read log " + request.AttemptID)
		o.RetryPolicy.MaximumAttempts = 3
		return call(ctx, o, protocol.ReadLog, request)
	})
	if err != nil {
		return err
	}
	err = workflow.SetUpdateHandler(ctx, protocol.FetchUpdate, func(ctx workflow.Context, request protocol.FetchRequest) (map[string]seal.Sealed, error) {
		reads++
		return call(ctx, bookkeeping("hand over fetched files"), protocol.ResealFetched, request)
	})
	if err != nil {
		return err
	}
	retire := workflow.GetSignalChannel(ctx, protocol.RetireSignal)
	over := func() bool { return retire.Len() > 0 || historyIsLong(ctx) }
	for before := -1; reads != before && !over(); {
		before = reads
		if _, err := workflow.AwaitWithTimeout(ctx, time.Minute, over); err != nil {
			return err
		}
	}
	retire.ReceiveAsync(nil)
	return workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) })
}
