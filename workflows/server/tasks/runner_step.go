package tasks

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// noStep is the index that stands for no step.
const noStep = -1

// runStep makes attempts at a step until it has a final status, or has paused. If an attempt leaves one of its batched
// tasks running, runStep goes on with that task's step.
func (r *Runner) runStep(ctx workflow.Context, i int) {
	for i != noStep {
		result, err := r.attempts.run(ctx, i)
		if r.env.IsSuperseded() {
			return
		}
		if err != nil {
			r.steps.setStatus(i, dag.Unknown)
			r.steps.Stop("the host was lost during " + r.steps.list[i].Task)
			return
		}
		i = r.conclude(ctx, i, result)
	}
}

// conclude updates a step after an attempt. It returns the step to attempt next, which is the same one for a retry.
func (r *Runner) conclude(ctx workflow.Context, i int, result attemptResult) int {
	task := r.steps.list[i].Task
	last := r.ledger.Entry(task).Last

	switch {
	case result.notStarted && r.steps.state(i).Failures > 0:
		r.steps.setStatus(i, dag.Failed)
	case result.notStarted:
		r.steps.setStatus(i, dag.NotRun)
	case result.state == ledger.Unknown:
		r.stopAtLostFolder(i)
	case result.state == ledger.Completed && last.FoundInstalled():
		// The host had a marker, and ran no script. The ledger holds that marker's version, which may be outdated.
		r.steps.setStatus(i, dag.Waiting)
		r.planner.decide(i)
	case result.state == ledger.Completed:
		r.steps.setStatus(i, dag.Completed)
		return r.concludeBatch(result.batch)
	case result.state == ledger.Pending:
		// The script never started, so this attempt uses up no retry.
		return i
	case last.Rollback != "":
		r.steps.setStatus(i, dag.Failed)
		r.rollout.Stop()
		r.steps.Stop(task + " had to be rolled back")
	default:
		return r.countFailure(ctx, i)
	}
	return noStep
}

// countFailure returns the step if it is to be attempted again, and otherwise fails it.
func (r *Runner) countFailure(ctx workflow.Context, i int) int {
	state := r.steps.state(i)
	state.Failures++

	// After a cancel, the next attempt does not start, and the step fails without its on_error taking effect.
	hasRetryLeft := state.Failures <= r.steps.list[i].Retries
	if hasRetryLeft || ctx.Err() != nil {
		return i
	}
	r.steps.fail(i)
	return noStep
}

// concludeBatch completes the steps of the batched tasks that have succeeded. It returns the step of the one that is
// still running, if there is one.
func (r *Runner) concludeBatch(batch []ledger.BatchedTask) int {
	running := noStep
	for _, batched := range batch {
		entry := r.ledger.Entry(batched.Task)
		wasStarted := entry.Last.ID == batched.AttemptID()
		if !wasStarted {
			continue
		}

		i := r.steps.indexOf(batched.Task)
		if entry.HasOpenAttempt() {
			r.steps.setStatus(i, dag.Active)
			running = i
		} else {
			r.steps.setStatus(i, dag.Completed)
		}
	}
	return running
}

// stopAtLostFolder starts nothing more on a host that has lost the folder of an attempt.
func (r *Runner) stopAtLostFolder(i int) {
	step := r.steps.list[i]
	reason := r.ledger.Entry(step.Task).Last.Reason
	if r.planner.needsProbe(step) {
		reason += " To install it again, use apply --rerun " + step.Task
	}

	r.steps.setStatus(i, dag.Unknown)
	r.steps.state(i).Reason = reason
	r.steps.Stop("the host lost the folder of " + step.Task)
}
