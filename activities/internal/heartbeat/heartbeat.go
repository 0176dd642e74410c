// Package heartbeat wraps every activity with what it needs to run safely on a worker that may stop or be replaced.
// A wrapped activity heartbeats, is cancelled as soon as its worker stops, and may write only while Temporal confirms
// that it is the current attempt. Wrap is the entry point.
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

type flagKey struct{}

// Flag returns a flag that an activity can set, and that Temporal's retries of the activity find set.
// It is stored as the details of the heartbeats. Outside a wrapped activity, Flag returns nil.
func Flag(ctx context.Context) *atomic.Bool {
	flag, _ := ctx.Value(flagKey{}).(*atomic.Bool)
	return flag
}

// Wrap returns an activity that heartbeats while run is running.
func Wrap[In, Out any](run func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, input In) (Out, error) {
		flag := flagFromLastAttempt(ctx)
		runCtx, cancelRun := context.WithCancelCause(context.WithValue(ctx, flagKey{}, flag))
		defer cancelRun(nil)

		stopHeartbeats := startHeartbeats(ctx, flag, cancelRun)
		result, err := run(withOwnershipCheck(runCtx, flag, cancelRun), input)
		stopHeartbeats()
		if err == nil {
			return result, nil
		}

		// Temporal retries an error that has no kind, and that retry must see the flag.
		if flag.Load() && failure.KindOf(err) == "" {
			activity.RecordHeartbeat(ctx, true)
		}
		// An interrupted activity has learned nothing about the host or API, however it has classified its error.
		if runCtx.Err() != nil {
			return result, context.Cause(runCtx)
		}
		return result, err
	}
}

func flagFromLastAttempt(ctx context.Context) *atomic.Bool {
	flag := new(atomic.Bool)
	var wasSet bool
	err := activity.GetHeartbeatDetails(ctx, &wasSet)
	if err == nil {
		flag.Store(wasSet)
	}
	return flag
}

// startHeartbeats heartbeats in the background, and calls cancelRun if the worker stops. The function that it returns
// waits for a heartbeat that is in flight, because one that is cut off in the middle of its write disturbs the server.
func startHeartbeats(ctx context.Context, flag *atomic.Bool, cancelRun context.CancelCauseFunc) (stop func()) {
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(ctx, flag.Load())
			case <-activity.GetWorkerStopChannel(ctx):
				cancelRun(errors.New("the worker stopped; the next one picks this up"))
				return
			case <-ctx.Done():
				return
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}
