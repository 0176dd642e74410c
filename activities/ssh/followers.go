package ssh

import (
	"context"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/activities/internal/heartbeat"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

// quicksPerChain times the longest quick attempt bounds a chain, and so how stale a status can be.
const quicksPerChain = 6

// runScript sees an attempt through, and after it as many of its followers as succeed quickly.
// An activity costs Temporal more than a small script costs its host.
func (a *activities) runScript(ctx context.Context, attempt protocol.Attempt) (ledger.Outcome, error) {
	fresh := attempt.Fresh && activity.GetInfo(ctx).Attempt == 1
	attempt.Fresh = fresh
	if len(attempt.Batch) == 0 {
		return a.runAttempt(ctx, attempt, heartbeat.Flag(ctx))
	}
	release, err := a.seats.take(ctx)
	if err != nil {
		return ledger.Outcome{}, err
	}
	defer release()
	began, slow := time.Now(), time.AfterFunc(a.pace.quick(), release)
	outcome, err := a.runAttempt(ctx, attempt, heartbeat.Flag(ctx))
	wasQuick := slow.Stop()
	if err != nil || !outcome.Succeeded() || fresh && !wasQuick {
		return outcome, err
	}
	if wasQuick {
		a.pace.note(time.Since(began))
	}
	// A later log is masked by the ledger's outputs, so new ones must get there first.
	for outputs, i := outcome.Outputs, 0; i < len(attempt.Batch) && (!fresh || outputs == "" && time.Since(began) < quicksPerChain*a.pace.quick() && a.mayFollow(ctx, attempt.RunWorkflowID)); i++ {
		sequel, started := a.runFollower(ctx, attempt, attempt.Batch[i], fresh)
		if !started {
			break
		}
		outputs, outcome.BatchResults = sequel.Outputs, append(outcome.BatchResults, sequel)
		if sequel.Open {
			break
		}
	}
	return outcome, nil
}

// runFollower leaves all but a success open, for an activity of its own to read.
func (a *activities) runFollower(ctx context.Context, attempt protocol.Attempt, follower ledger.BatchedTask, fresh bool) (sequel ledger.BatchedResult, started bool) {
	ctx, cancel := context.WithTimeout(ctx, a.pace.quick())
	defer cancel()
	attempt.Task, attempt.Op, attempt.Origin, attempt.ID, attempt.Outputs, attempt.JoinConfig = follower.Task, op.Install, follower.Origin, follower.AttemptID(), "", nil
	attempt.SeenOnHost, attempt.Repeat, attempt.Facts = false, follower.Repeat, follower.Facts
	if !fresh && attempt.Mode == protocol.StartAttempt {
		attempt.Mode = protocol.AttachAttempt
	}
	began, e := time.Now(), &execution{Attempt: attempt, seen: new(atomic.Bool)}
	outcome, err := a.execute(ctx, e)
	sequel = ledger.BatchedResult{Task: follower.Task, AttemptID: attempt.ID, Duration: time.Since(began), Outputs: outcome.Outputs}
	sequel.Open = err != nil || !outcome.Succeeded()
	if sequel.Open {
		sequel.SeenOnHost = e.seen.Load()
	} else {
		a.pace.note(sequel.Duration)
	}
	// One that was rejected unstarted is tried again by itself, which says why.
	return sequel, err != nil || e.seen.Load() || outcome.Succeeded() || outcome.Kind != ledger.NotStarted && outcome.Kind != ledger.Rejected
}
