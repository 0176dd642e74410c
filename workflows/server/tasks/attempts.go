package tasks

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// attempts makes single attempts at steps.
//
// No attempt starts twice. It is opened in the ledger, with an ID, before any activity is scheduled, and the host uses
// that ID as a lock. A retry of the activity, the next run of the workflow and a later job all find the same ID, and
// attach to the script that is running.
type attempts struct {
	env        jobenv.Env
	inputs     Inputs
	connection Connection
	hooks      Hooks

	ledger  *ledger.Ledger
	steps   *Steps
	planner *Planner
}

// attemptResult is how one attempt ended.
type attemptResult struct {
	// notStarted is true if the job was cancelled or stopped before the attempt could be opened.
	notStarted bool
	state      ledger.State
	// batch lists the tasks that the host was allowed to run after this one.
	batch []ledger.BatchedTask
}

// run makes one attempt at a step, or goes on with the one that is open. It returns an error if the outcome is unknown.
func (a *attempts) run(ctx workflow.Context, i int) (attemptResult, error) {
	step := a.steps.list[i]
	call := scriptCall{task: step.Task, mode: protocol.StartAttempt}

	entry := a.ledger.Entry(step.Task)
	if entry.HasOpenAttempt() {
		state, err := a.finish(ctx, call)
		return attemptResult{state: state, batch: entry.Last.Batch}, err
	}

	a.awaitBackoff(ctx, i)
	if ctx.Err() != nil {
		return attemptResult{notStarted: true}, nil //nolint:nilerr // A cancel is no error of the step's.
	}

	inputs, rejection := a.prepare(ctx, step, a.steps.state(i).Op)
	pauseErr := a.env.AwaitUnpaused(ctx)
	if pauseErr != nil || a.steps.IsStopped() {
		return attemptResult{notStarted: true}, nil //nolint:nilerr // A cancel is no error of the step's.
	}

	batch := a.open(ctx, i, inputs)
	if rejection != nil {
		outcome := ledger.Outcome{Kind: ledger.Rejected, RejectReason: failure.Message(rejection)}
		state := a.ledger.EndAttempt(step.Task, outcome, a.env.Cause(ctx))
		return attemptResult{state: state}, nil
	}

	call.fresh = true
	state, err := a.finish(ctx, call)
	return attemptResult{state: state, batch: batch}, err
}

// awaitBackoff waits before a retry. A cancel ends the wait early.
func (a *attempts) awaitBackoff(ctx workflow.Context, i int) {
	step := a.steps.list[i]
	failures := a.steps.state(i).Failures
	if failures > 0 && ctx.Err() == nil {
		delay := step.Backoff(failures)
		reason := fmt.Sprintf("retry %d of %d of %s, in %s", failures, step.Retries, step.Task, text.Duration(delay))
		*a.env.WaitingFor = reason
		_ = wf.Sleep(ctx, delay, reason) // It fails only on a cancel, which the caller checks for.
	}
	*a.env.WaitingFor = ""
}

// prepare hashes the inputs that an attempt is about to get, and runs the Before hook. If it returns an error, the
// attempt is recorded as rejected.
func (a *attempts) prepare(ctx workflow.Context, step dag.Step, operation op.Op) (digest.Digest, error) {
	var inputs digest.Digest
	switch {
	case step.HasInputs && operation.IsInstallOrUpdate():
		var err error
		inputs, err = a.planner.hashInputs(ctx, step.Task, operation, "")
		if err != nil {
			return "", err
		}
	case step.HasInputs && a.inputs.VerifiesTasks:
		// Other operations need no hash. The call only records the secrets that the script is about to get, and the
		// attempt itself reports any that are missing.
		_, _ = a.planner.hashInputs(ctx, step.Task, operation, "")
	}

	if !a.hasHooks(step.Task) {
		return inputs, nil
	}
	if err := a.env.AwaitUnpaused(ctx); err != nil {
		return inputs, err
	}
	return inputs, a.hooks.Before(ctx, operation)
}

func (a *attempts) hasHooks(task string) bool {
	return task == a.hooks.Task
}

// open records a new attempt in the ledger, and returns the tasks that are batched with it.
func (a *attempts) open(ctx workflow.Context, i int, inputs digest.Digest) []ledger.BatchedTask {
	step := a.steps.list[i]
	attempt := ledger.Attempt{
		Operation: a.steps.state(i).Op,
		Local:     step.Local,
		Version: ledger.Version{
			Content: step.Content,
			Inputs:  inputs,
			Facts:   a.planner.facts(step),
		},
		Batch: a.batchAfter(i),
	}

	mayRetryChange := step.Operation == op.Install && !a.planner.isRerunAllowed(step.Task)
	if a.inputs.VerifiesTasks && mayRetryChange {
		a.ledger.RetryChange(step.Task)
	}
	a.ledger.StartAttempt(step.Task, step.Profile, attempt, a.env.Run.Nonce, a.env.Cause(ctx))
	return attempt.Batch
}
