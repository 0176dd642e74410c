package heartbeat

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/base/fence"
)

const (
	// maxAnswerAge is well below the time after which Temporal gives an activity to another worker.
	maxAnswerAge = 2 * time.Second
	// maxQuestions keeps a Temporal that is merely slow from blocking every write.
	maxQuestions = 3
)

// withOwnershipCheck returns a context in which every write first asks Temporal whether this attempt of the activity
// is still the current one. The first check that fails cancels the activity.
//
// The check is a heartbeat that is sent directly through the client. The worker's own heartbeats are throttled and
// asynchronous, so a worker that resumes from a suspension would write before it learns of a cancel or a timeout.
func withOwnershipCheck(ctx context.Context, flag *atomic.Bool, cancelRun context.CancelCauseFunc) context.Context {
	client := activity.GetClient(ctx)
	taskToken := activity.GetInfo(ctx).TaskToken

	return fence.WithCheck(ctx, func(writeCtx context.Context) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// The worker may have put a check of its own into the context. That one can be slow, so Temporal is asked last.
		if err := fence.Check(ctx); err != nil {
			cancelRun(err)
			return err
		}

		heartbeatErr := askUntilFresh(time.Now, func() error {
			return client.RecordActivityHeartbeat(writeCtx, taskToken, flag.Load())
		})
		// A write that its own context has ended says nothing about who owns the activity.
		if writeCtx.Err() != nil {
			return writeCtx.Err()
		}
		if heartbeatErr == nil {
			return nil
		}

		if temporal.IsCanceledError(heartbeatErr) {
			// The worker has not learned of the cancel yet, and would report the activity as failed. If this call fails,
			// that is what happens.
			_ = client.CompleteActivity(writeCtx, taskToken, nil, heartbeatErr)
		}
		// The cause is quoted and not wrapped, so that the SDK does not treat this error as Temporal's own.
		err := fmt.Errorf("nothing was written, since Temporal did not confirm that this worker still has the work: %s",
			heartbeatErr.Error())
		cancelRun(err)
		return err
	})
}

// askUntilFresh asks again if a yes has taken long to arrive. The process may have been suspended while it was waiting,
// and the answer is then from before the suspension.
func askUntilFresh(now func() time.Time, ask func() error) error {
	for range maxQuestions {
		// Round drops the monotonic clock, which stands still while a laptop sleeps.
		askedAt := now().Round(0)
		if err := ask(); err != nil {
			return err
		}
		if now().Sub(askedAt) <= maxAnswerAge {
			break
		}
	}
	return nil
}
