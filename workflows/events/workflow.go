// Package events delivers events to a cluster's sinks, which are webhooks and NATS servers.
//
// Other workflows call Emit, in emit.go. It starts an Events workflow for each batch, so that a sink that is down holds
// up nothing else. An event is delivered at least once, and batches may overtake each other.
package events

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// deliveryTimeout is how long a sink may be down without losing events. It is shorter than the lease of a blob, which
// is how long the sinks of a destroyed cluster can still be read.
const deliveryTimeout = 6 * 24 * time.Hour

// Workflow sends the batch to all sinks in parallel. It fails if one has not accepted it within deliveryTimeout.
func Workflow(ctx workflow.Context, batch protocol.EventBatch) error {
	sinks, err := wf.Execute(ctx, wf.Options("read the sinks"), protocol.ListSinks, batch)
	if err != nil {
		return err
	}

	var firstErr error
	deliveries := workflow.NewWaitGroup(ctx)
	for _, sink := range sinks {
		deliveries.Go(ctx, func(ctx workflow.Context) {
			err := deliver(ctx, batch, sink)
			if firstErr == nil {
				firstErr = err
			}
		})
	}
	deliveries.Wait(ctx)
	return firstErr
}

func deliver(ctx workflow.Context, batch protocol.EventBatch, sink string) error {
	options := wf.Options("send " + text.Count(len(batch.Events), "event") + " to " + sink)
	options.ScheduleToCloseTimeout = deliveryTimeout
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 5 * time.Minute}

	_, err := wf.Execute(ctx, options, protocol.SendEvents, protocol.SendEventsRequest{EventBatch: batch, Sink: sink})
	return err
}
