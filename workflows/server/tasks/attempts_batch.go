package tasks

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

// A round trip through Temporal takes longer than many install scripts do. So an attempt carries a batch: the tasks
// that would run next anyway. The activity runs them in order for as long as each succeeds quickly.

// maxBatchedTasks is how many tasks may follow the first in one activity.
const maxBatchedTasks = 15

// batchAfter returns the tasks that would run after a step, one at a time, if all succeed.
func (a *attempts) batchAfter(first int) []ledger.BatchedTask {
	scheduler := a.steps.scheduler()
	if scheduler.MaxParallel > 1 || !a.isBatchable(first) {
		return nil
	}

	// The scheduler is asked what would come next, on a copy of the statuses.
	scheduler.Statuses = slices.Clone(scheduler.Statuses)
	var batch []ledger.BatchedTask
	last := first
	for len(batch) < maxBatchedTasks {
		// A step that other servers wait for ends the batch, so that they learn of it at once.
		if len(a.steps.list[last].ReportsTo) > 0 {
			break
		}

		scheduler.Statuses[last] = dag.Completed
		ready := scheduler.ReadySteps()
		if len(ready) == 0 || !a.isBatchable(ready[0]) {
			break
		}

		last = ready[0]
		batch = append(batch, a.newBatchedTask(a.steps.list[last]))
	}
	return batch
}

// isBatchable reports whether a step is a first install that needs nothing from the workflow but its start.
func (a *attempts) isBatchable(i int) bool {
	step := a.steps.list[i]
	state := a.steps.state(i)

	isFirstTry := state.Op == op.Install && state.Failures == 0 && !a.ledger.Entry(step.Task).HasOpenAttempt()
	needsWorkflow := a.planner.needsSlot(i) || step.HasInputs || a.hasHooks(step.Task)
	needsOwnActivity := step.Local || step.Guarded
	return isFirstTry && !needsWorkflow && !needsOwnActivity
}

func (a *attempts) newBatchedTask(step dag.Step) ledger.BatchedTask {
	batched := a.ledger.NewBatchedTask(step.Task, step.Profile, step.Content, a.env.Run.Nonce)
	batched.Facts = a.planner.facts(step)
	batched.Repeat = a.ledger.Entry(step.Task).IgnoresMarker()
	return batched
}

// recordBatchResults gives each batched task that has succeeded its metric, and a line of its own in Temporal Web.
// That line is a side effect marker, and so is part of the history.
func (a *attempts) recordBatchResults(ctx workflow.Context, results []ledger.BatchedResult) {
	for _, result := range results {
		if result.Open {
			continue
		}

		duration := text.Duration(result.Duration)
		summary := fmt.Sprintf("install %s on %s: completed in %s", result.Task, a.env.Server, duration)
		options := workflow.SideEffectOptions{Summary: summary}
		workflow.SideEffectWithOptions(ctx, options, func(workflow.Context) any { return result })
		a.recordDuration(ctx, result.Task, op.Install, ledger.Completed, result.Duration)
	}
}

// finishLostBatch reads what the host still knows about the tasks that were batched with an attempt whose folder has
// gone. Any of them may have run.
func (a *attempts) finishLostBatch(ctx workflow.Context, batch []ledger.BatchedTask) error {
	for _, batched := range batch {
		if !a.ledger.Entry(batched.Task).HasOpenAttempt() {
			continue
		}
		if _, err := a.finish(ctx, scriptCall{task: batched.Task, mode: protocol.AttachAttempt}); err != nil {
			return err
		}
	}
	return nil
}
