package ssh

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/internal/heartbeat"
	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/batch"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// runner runs attempts for one worker.
type runner struct {
	shell         shell.Shell
	store         store
	resolver      *resolver
	confirmations *PendingConfirmations

	// These three are only for batches.
	limiter BatchLimiter
	pace    pacer
	control runControl
}

// pacer sets the time limits of batches. See batch.Pace.
type pacer interface {
	QuickLimit() time.Duration
	Observe(duration time.Duration)
	AllowsNext(elapsed time.Duration, lastHadOutputs bool) bool
}

// runScriptActivity is the activity RunScript. The flag travels in its heartbeats, so that a later try knows whether an
// earlier one saw the script start.
func (r *runner) runScriptActivity(ctx context.Context, attempt protocol.Attempt) (ledger.Outcome, error) {
	if activity.GetInfo(ctx).Attempt > 1 {
		attempt.Fresh = false
	}
	return r.runScript(ctx, attempt, heartbeat.Flag(ctx))
}

// runScript returns the outcome of an attempt. If the attempt has a batch, it goes on with those tasks for as long as
// each succeeds quickly.
//
// Only the first try of a fresh attempt starts batched tasks. Any other try reads how far that one got.
func (r *runner) runScript(
	ctx context.Context, attempt protocol.Attempt, seenOnHost *atomic.Bool,
) (ledger.Outcome, error) {
	first := r.newExecution(attempt, seenOnHost)
	if len(attempt.Batch) == 0 {
		return first.runAndReport(ctx)
	}

	release, err := r.limiter.acquire(ctx)
	if err != nil {
		return ledger.Outcome{}, err
	}
	defer release()

	// A slow script leaves the worker idle, so it must not count against the limit.
	started := time.Now()
	slowTimer := time.AfterFunc(r.pace.QuickLimit(), release)
	outcome, err := first.runAndReport(ctx)
	wasQuick := slowTimer.Stop()
	if err != nil || !outcome.Succeeded() {
		return outcome, err
	}

	if wasQuick {
		r.pace.Observe(time.Since(started))
	}
	if wasQuick || !attempt.Fresh {
		outcome.BatchResults = r.runBatch(ctx, attempt, started, outcome.Outputs)
	}
	return outcome, nil
}

// runBatch goes through the batch of an attempt that has succeeded, and has produced lastOutputs.
func (r *runner) runBatch(
	ctx context.Context, attempt protocol.Attempt, started time.Time, lastOutputs digest.Digest,
) []ledger.BatchedResult {
	mayStartNext := func() bool {
		return r.pace.AllowsNext(time.Since(started), lastOutputs != "") &&
			r.control.allowsScripts(ctx, attempt.RunWorkflowID)
	}

	var results []ledger.BatchedResult
	for _, task := range attempt.Batch {
		if attempt.Fresh && !mayStartNext() {
			break
		}
		result, mayHaveStarted := r.runBatchedTask(ctx, attempt.ForBatchedTask(task))
		if !mayHaveStarted {
			break
		}
		results = append(results, result)
		if result.Open {
			break
		}
		lastOutputs = result.Outputs
	}
	return results
}

// runBatchedTask reports anything but a quick success as open. The workflow then reads the outcome with an activity of
// its own. A task that was rejected before its start has no result at all: it gets a new attempt, which reports why.
func (r *runner) runBatchedTask(
	ctx context.Context, attempt protocol.Attempt,
) (result ledger.BatchedResult, mayHaveStarted bool) {
	ctx, cancel := context.WithTimeout(ctx, r.pace.QuickLimit())
	defer cancel()
	if !attempt.Fresh && attempt.Mode == protocol.StartAttempt {
		attempt.Mode = protocol.AttachAttempt
	}

	started := time.Now()
	seenOnHost := new(atomic.Bool)
	outcome, err := r.newExecution(attempt, seenOnHost).run(ctx)
	result = ledger.BatchedResult{
		Task:      attempt.Task,
		AttemptID: attempt.ID,
		Duration:  time.Since(started),
		Outputs:   outcome.Outputs,
	}
	if err == nil && outcome.Succeeded() {
		r.pace.Observe(result.Duration)
		return result, true
	}

	result.Open = true
	result.SeenOnHost = seenOnHost.Load()
	endedUnstarted := err == nil && (outcome.Kind == ledger.NotStarted || outcome.Kind == ledger.Rejected)
	return result, result.SeenOnHost || !endedUnstarted
}

// runControl caches whether the run that was queried last lets scripts start. All of a worker's batches share it, so
// the number of queries does not grow with the cluster.
type runControl struct {
	client client.Client

	mutex      sync.Mutex
	workflowID string
	isAllowed  bool
	expiry     time.Time
}

// allowsScripts is false if the run is paused or cancelled, or does not respond.
func (c *runControl) allowsScripts(ctx context.Context, workflowID string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	if c.workflowID == workflowID && !now.After(c.expiry) {
		return c.isAllowed
	}

	ctx, cancel := context.WithTimeout(ctx, batch.MaxControlTTL)
	defer cancel()
	control, err := entity.RunControl(ctx, c.client, workflowID)
	c.workflowID = workflowID
	c.isAllowed = err == nil && !control.Paused && !control.Cancelled

	ttl := batch.MinControlTTL
	if c.isAllowed {
		ttl = batch.ControlTTL(time.Since(now))
	}
	c.expiry = time.Now().Add(ttl)
	return c.isAllowed
}
