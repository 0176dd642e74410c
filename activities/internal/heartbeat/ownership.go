package heartbeat

import (
	"context"
	"fmt"
	"sync/atomic"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/base/fence"
)

// withFence makes every write of an activity ask Temporal first whether this try is still the current one.
// The first refusal ends the activity.
//
// The question is a heartbeat that is sent through the client. The worker's own heartbeats are throttled and
// answered later, so a worker that wakes from a suspension would write before it hears of a cancel or a timeout.
func withFence(ctx context.Context, mark *atomic.Bool, stop context.CancelCauseFunc) context.Context {
	client, token := activity.GetClient(ctx), activity.GetInfo(ctx).TaskToken
	return fence.WithCheck(ctx, func(writing context.Context) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// The worker may bring a check of its own. That can take time, so Temporal is asked last.
		if err := fence.Check(ctx); err != nil {
			stop(err)
			return err
		}
		err := client.RecordActivityHeartbeat(writing, token, mark.Load())
		if err == nil || writing.Err() != nil {
			return writing.Err()
		}
		if temporal.IsCanceledError(err) {
			// The worker has not heard of the cancel, so it would report a failure. If this call fails, it does.
			_ = client.CompleteActivity(writing, token, nil, err)
		}
		err = fmt.Errorf("nothing was written, since Temporal did not confirm that this worker still has the work: %s", err.Error())
		stop(err)
		return err
	})
}
