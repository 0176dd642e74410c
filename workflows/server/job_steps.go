package server

import (
	"cmp"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

func (j *job) board() dag.Scheduler {
	return dag.Scheduler{Steps: j.Steps, Statuses: j.Statuses, BarrierResults: j.BarrierResults, MaxParallel: j.server.Host.ParallelTasks}
}

// runSteps runs the server's DAG until nothing more can run.
func (j *job) runSteps(ctx workflow.Context) {
	steps := workflow.NewWaitGroup(ctx)
	start := func(i int) {
		do := j.runStep
		j.Statuses[i] = dag.Active
		if j.StepStates[i].Op == "" {
			do = j.compare
		}
		steps.Go(ctx, func(ctx workflow.Context) { do(ctx, i) })
	}
	for i, status := range j.Statuses {
		if status == dag.Active {
			start(i)
		}
	}
	for ctx.Err() == nil && j.StopReason == "" {
		j.block(ctx)
		if !slices.ContainsFunc(j.Statuses, func(s dag.Status) bool { return !s.IsFinal() }) {
			break
		}
		for _, i := range j.board().ReadySteps() {
			if !j.Control.Paused && j.mayStart(i) && j.stepAside(ctx, i) {
				start(i)
			}
		}
		j.yieldTurn(ctx)
		j.explainWait()
		statuses, verdicts, commands, batch := slices.Clone(j.Statuses), len(j.BarrierResults), j.Control.Seq, j.Slot.Batch
		// Only a halt ends the wait with an error, and the loop looks for that.
		_ = workflow.Await(ctx, func() bool {
			return j.StopReason != "" || len(j.BarrierResults) != verdicts || j.Control.Seq != commands || j.Slot.Batch != batch || !slices.Equal(j.Statuses, statuses)
		})
	}
	steps.Wait(wf.Uncancellable(ctx))
	if ctx.Err() != nil {
		j.StopReason = cmp.Or(j.StopReason, "the run was cancelled")
	}
}

func (j *job) explainWait() {
	barrier, barred := j.board().PendingBarrier()
	paused := slices.Index(j.Statuses, dag.Paused)
	switch {
	case paused >= 0:
		j.WaitingFor = fmt.Sprintf("slipway resume (%s failed, and its on_error is pause)", j.Steps[paused].Task)
	case slices.Contains(j.Statuses, dag.Active):
	case j.Control.Paused:
		j.WaitingFor = fmt.Sprintf("slipway resume (paused by %s)", j.Control.By)
	case j.Slot.Requested:
		j.WaitingFor = "its turn in the rollout"
	case barred:
		j.WaitingFor = j.BarrierNames[barrier]
	}
}

// runStep makes attempts at one step until it has a final status, or pauses the server.
func (j *job) runStep(ctx workflow.Context, i int) {
	for {
		state, followers, err := j.tryStep(ctx, i)
		switch {
		case j.dismissed:
		case err != nil:
			j.Statuses[i], j.StopReason = dag.Unknown, cmp.Or(j.StopReason, "the host was lost during "+j.Steps[i].Task)
		case state == ledger.Unknown:
			j.stopAtLostFolder(i)
		case state == ledger.Completed && j.server.Entry(j.Steps[i].Task).Last.FoundInstalled():
			j.Statuses[i] = dag.Waiting
			j.decide(i)
		case state == ledger.Completed:
			j.Statuses[i] = dag.Completed
			i = j.passOn(followers)
			if i >= 0 {
				continue
			}
		case state == "" && j.StepStates[i].Failures > 0:
			j.Statuses[i] = dag.Failed
		case state == "":
			j.Statuses[i] = dag.NotRun
		case state == ledger.Pending:
			continue
		case j.server.Entry(j.Steps[i].Task).Last.Rollback != "":
			j.Statuses[i], j.StopsRollout = dag.Failed, true
			j.StopReason = cmp.Or(j.StopReason, j.Steps[i].Task+" had to be rolled back")
		default:
			j.StepStates[i].Failures++
			if j.StepStates[i].Failures <= j.Steps[i].Retries || ctx.Err() != nil {
				continue
			}
			j.giveUp(i)
		}
		return
	}
}

// tryStep returns how one attempt ended and what may have followed it, or nothing if the job was stopped before it could start.
func (j *job) tryStep(ctx workflow.Context, i int) (ledger.State, []ledger.BatchedTask, error) {
	step, operation := j.Steps[i], j.StepStates[i].Op
	entry := j.server.Entry(step.Task)
	if entry.HasOpenAttempt() {
		state, err := j.attempt(ctx, step.Task, protocol.StartAttempt, false)
		return state, entry.Last.Batch, err
	}
	attempt := ledger.Attempt{Operation: operation, Local: step.Local, Version: ledger.Version{Content: step.Content}}
	var fault error
	if !j.awaitRetry(ctx, i) {
		return "", nil, nil
	}
	if step.HasInputs && operation.IsInstallOrUpdate() {
		attempt.Inputs, fault = j.inputs(ctx, step, operation)
	} else if step.HasInputs && j.VerifiesTasks {
		// This only records the secrets that the script is about to get. The attempt reports any fault itself.
		_, _ = j.inputs(ctx, step, operation)
	}
	if fault == nil && j.isNodeTask(step.Task) && j.awaitUnpaused(ctx) == nil {
		fault = j.enrol(ctx, operation)
	}
	if j.awaitUnpaused(ctx) != nil || j.StopReason != "" {
		return "", nil, nil //nolint:nilerr // Being halted is no error of the step's.
	}
	attempt.Facts, attempt.Batch = j.facts(step), j.followers(i)
	if j.VerifiesTasks && step.Operation == op.Install && !slices.Contains(j.Changes.Rerun, step.Task) {
		j.server.RetryChange(step.Task)
	}
	j.server.StartAttempt(step.Task, step.Profile, attempt, j.Run.Nonce, j.cause(ctx))
	if fault != nil {
		return j.server.EndAttempt(step.Task, ledger.Outcome{Kind: ledger.Rejected, RejectReason: failure.Message(fault)}, j.cause(ctx)), nil, nil
	}
	state, err := j.attempt(ctx, step.Task, protocol.StartAttempt, true)
	return state, attempt.Batch, err
}

// awaitRetry sits out the backoff, and reports whether the job is still going.
func (j *job) awaitRetry(ctx workflow.Context, i int) bool {
	step, failures := j.Steps[i], j.StepStates[i].Failures
	if failures > 0 && ctx.Err() == nil {
		delay := step.Backoff(failures)
		j.WaitingFor = fmt.Sprintf("retry %d of %d of %s, in %s", failures, step.Retries, step.Task, text.Duration(delay))
		_ = workflow.NewTimerWithOptions(ctx, delay, workflow.TimerOptions{Summary: j.WaitingFor}).Get(ctx, nil) // Only a halt makes it fail.
	}
	j.WaitingFor = ""
	return ctx.Err() == nil
}

// stopAtLostFolder starts nothing more on a host that has lost Slipway's files.
func (j *job) stopAtLostFolder(i int) {
	step := j.Steps[i]
	reason := j.server.Entry(step.Task).Last.Reason
	if j.needsProbe(step) {
		reason += " To install it again, use apply --rerun " + step.Task
	}
	j.Statuses[i], j.StepStates[i].Reason = dag.Unknown, reason
	j.StopReason = cmp.Or(j.StopReason, "the host lost the folder of "+step.Task)
}

func (j *job) giveUp(i int) {
	j.Statuses[i] = dag.Failed
	step := j.Steps[i]
	switch step.OnError {
	case dag.Stop:
		j.StopReason = cmp.Or(j.StopReason, step.Task+" failed, and its on_error is stop")
	case dag.Pause:
		j.Statuses[i] = dag.Paused
	case dag.Continue:
	}
}
