// Package heartbeat makes activities heartbeat, and let go at once when their worker stops.
package heartbeat

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/protocol/failure"
)

const interval = 2 * time.Second

type markKey struct{}

// Wrap returns an activity that heartbeats while do runs.
func Wrap[In, Out any](do func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, input In) (Out, error) {
		mark := new(atomic.Bool)
		var markedBefore bool
		mark.Store(activity.GetHeartbeatDetails(ctx, &markedBefore) == nil && markedBefore)
		living, stop := context.WithCancelCause(context.WithValue(ctx, markKey{}, mark))
		defer stop(nil)
		// A heartbeat that is cut off in mid-write upsets the server, so the last one is seen through.
		done := make(chan struct{})
		var beating sync.WaitGroup
		beating.Go(func() { beat(ctx, done, stop, mark) })
		result, err := do(withFence(living, mark, stop), input)
		close(done)
		beating.Wait()
		if err == nil {
			return result, nil
		}
		if mark.Load() && failure.KindOf(err) == "" {
			activity.RecordHeartbeat(ctx, true)
		}
		// Being interrupted says nothing about the other side, however the error was classified.
		if living.Err() != nil {
			err = context.Cause(living)
		}
		return result, err
	}
}

func beat(ctx context.Context, done <-chan struct{}, stop context.CancelCauseFunc, mark *atomic.Bool) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			activity.RecordHeartbeat(ctx, mark.Load())
		case <-activity.GetWorkerStopChannel(ctx):
			stop(errors.New("the worker stopped; the next one picks this up"))
			return
		case <-ctx.Done():
			return
		case <-done:
			return
		}
	}
}

// Flag returns a flag that the activity can raise, and that its retries will find raised.
func Flag(ctx context.Context) *atomic.Bool {
	mark, _ := ctx.Value(markKey{}).(*atomic.Bool)
	return mark
}
