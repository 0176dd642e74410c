package tasks

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// Runner runs a job's steps in the order of their dependencies, each in a coroutine of its own.
type Runner struct {
	env     jobenv.Env
	inputs  Inputs
	rollout Rollout

	ledger   *ledger.Ledger
	steps    *Steps
	planner  *Planner
	markers  *Markers
	attempts *attempts
}

// Run returns when no further step can start and none is active. The outcome is in the steps' statuses.
func (r *Runner) Run(ctx workflow.Context) {
	active := workflow.NewWaitGroup(ctx)

	// These steps were active when the workflow continued as new.
	for i := range r.steps.list {
		if r.steps.status(i) == dag.Active {
			r.start(ctx, active, i)
		}
	}

	for ctx.Err() == nil && !r.steps.IsStopped() {
		r.planner.blockDependents(ctx)
		if r.steps.AreFinal() {
			break
		}

		r.startReadySteps(ctx, active)
		if r.isIdle() {
			r.rollout.OnIdle(ctx)
		}
		r.explainWait()
		r.awaitChange(ctx)
	}

	// After a cancel, the active steps still have to stop their scripts.
	active.Wait(wf.Uncancellable(ctx))
	if ctx.Err() != nil {
		r.steps.Stop("the run was cancelled")
	}
}

func (r *Runner) startReadySteps(ctx workflow.Context, active workflow.WaitGroup) {
	for _, i := range r.steps.scheduler().ReadySteps() {
		// This is checked for each step, because Admit can block.
		if r.env.Control().Paused {
			continue
		}
		if r.planner.needsSlot(i) {
			admitted := r.rollout.Admit(ctx, r.steps.list[i])
			if !admitted {
				continue
			}
		}
		r.start(ctx, active, i)
	}
}

// start resolves an undecided step, or runs a decided one. A step that is resolved and has work to do goes back to
// waiting, and is started a second time.
func (r *Runner) start(ctx workflow.Context, active workflow.WaitGroup, i int) {
	r.steps.setStatus(i, dag.Active)
	if r.steps.isUndecided(i) {
		active.Go(ctx, func(ctx workflow.Context) { r.planner.resolve(ctx, i) })
	} else {
		active.Go(ctx, func(ctx workflow.Context) { r.runStep(ctx, i) })
	}
}

// isIdle reports whether the server has nothing to do but wait for other servers. A server that has paused on an
// error is not idle. It keeps its rollout slot, which holds up the rollout too.
func (r *Runner) isIdle() bool {
	if r.steps.anyIs(dag.Active) || r.steps.anyIs(dag.Paused) {
		return false
	}
	return len(r.steps.scheduler().ReadySteps()) == 0
}

// explainWait says what the job waits for, unless a step is active and says so itself.
func (r *Runner) explainWait() {
	paused := slices.Index(r.steps.progress.Statuses, dag.Paused)
	barrier, isAtBarrier := r.steps.scheduler().PendingBarrier()
	control := r.env.Control()

	switch {
	case paused >= 0:
		task := r.steps.list[paused].Task
		*r.env.WaitingFor = fmt.Sprintf("slipway resume (%s failed, and its on_error is pause)", task)
	case r.steps.anyIs(dag.Active):
	case control.Paused:
		*r.env.WaitingFor = fmt.Sprintf("slipway resume (paused by %s)", control.By)
	case r.rollout.WaitingFor() != "":
		*r.env.WaitingFor = r.rollout.WaitingFor()
	case isAtBarrier:
		*r.env.WaitingFor = r.inputs.BarrierNames[barrier]
	}
}

// awaitChange blocks until something happens that may let another step start, or that stops the steps.
func (r *Runner) awaitChange(ctx workflow.Context) {
	statuses := slices.Clone(r.steps.progress.Statuses)
	decidedBarriers := len(r.inputs.BarrierResults())
	controlSeq := r.env.Control().Seq
	batch := r.rollout.Batch()

	// Only a cancel ends the wait with an error, and Run checks for that.
	_ = workflow.Await(ctx, func() bool {
		stepsChanged := r.steps.IsStopped() || !slices.Equal(r.steps.progress.Statuses, statuses)
		barrierDecided := len(r.inputs.BarrierResults()) != decidedBarriers
		runAnswered := r.env.Control().Seq != controlSeq || r.rollout.Batch() != batch
		return stepsChanged || barrierDecided || runAnswered
	})
}

// Resume lets the steps that have paused on an error run again, with all their retries.
func (r *Runner) Resume(ctx workflow.Context, requestedBy string) {
	for i := range r.steps.list {
		if r.steps.status(i) == dag.Paused {
			r.steps.setStatus(i, dag.Waiting)
			r.steps.state(i).Failures = 0
			r.env.LogEvent(ctx, "resumed by "+requestedBy)
		}
	}
}

// FailChanges records that what the job has installed or updated does not work, so that the next apply runs it again.
// A task that has no way to be run again stays as it is.
func (r *Runner) FailChanges(ctx workflow.Context, reason string) {
	var failed []string
	for i, step := range r.steps.list {
		operation := r.steps.state(i).Op
		isRepeatableInstall := operation == op.Install && step.OnChange != ""
		isRepeatable := operation == op.Update || isRepeatableInstall
		if r.steps.status(i) == dag.Completed && isRepeatable {
			r.ledger.FailChange(step.Task, reason, r.env.Cause(ctx))
			failed = append(failed, step.Task)
		}
	}
	r.markers.update(ctx, failed...)
}

// Finish gives every step a final status at the end of the job, however far the job has got.
func (r *Runner) Finish(ctx workflow.Context) {
	for _, entry := range r.ledger.Entries {
		if entry.Last.State == ledger.Running {
			r.ledger.MarkOutcomeUnknown(entry.Task, "the run ended before its outcome was read", r.env.Cause(ctx))
		}
	}

	isCancelled := r.env.Control().Cancelled
	for i, step := range r.steps.list {
		switch {
		case r.steps.status(i).IsFinal():
		case r.ledger.Entry(step.Task).HasOpenAttempt():
			r.steps.setStatus(i, dag.Unknown)
		case r.steps.status(i) == dag.Paused:
			r.steps.setStatus(i, dag.Failed)
		case r.planner.isOnlyCompared(i) && !r.steps.IsStopped() && !isCancelled:
			// The host could not be reached for the comparison. An installed task must not hold up other servers then.
			r.steps.setStatus(i, dag.Skipped)
		}
	}

	if !r.inputs.Excluded && !isCancelled {
		r.planner.blockDependents(ctx)
	}
	for i := range r.steps.list {
		if !r.steps.status(i).IsFinal() {
			r.steps.setStatus(i, dag.NotRun)
		}
	}
}
