package events

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// eventPatience is how long a sink may be down without losing events. It is shorter than a blob's lease, which a destroyed cluster's sinks have.
const eventPatience = 6 * 24 * time.Hour

// Workflow fails if a sink has not taken the events in all that time. One that is down holds up no other.
func Workflow(ctx workflow.Context, announcement protocol.EventBatch) error {
	sinks, err := wf.Execute(ctx, wf.Options("read the sinks"), protocol.ListSinks, announcement)
	sending := workflow.NewWaitGroup(ctx)
	for _, sink := range sinks {
		sending.Go(ctx, func(ctx workflow.Context) {
			o := wf.Options("send " + text.Count(len(announcement.Events), "event") + " to " + sink)
			o.ScheduleToCloseTimeout, o.RetryPolicy = eventPatience, &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 5 * time.Minute}
			_, failure := wf.Execute(ctx, o, protocol.SendEvents, protocol.SendEventsRequest{EventBatch: announcement, Sink: sink})
			err = cmp.Or(err, failure)
		})
	}
	sending.Wait(ctx)
	return err
}
