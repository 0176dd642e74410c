package tasks

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

// An attempt is open from its start until its outcome is in the ledger. An earlier job leaves one open if its run was
// terminated, or if it lost the host. The script may still be running.

// AwaitOpenAttempts waits for the attempts that earlier jobs left open, so that no new script starts beside them.
// It then brings the markers of renamed tasks up to date, which is safe only while no script runs.
func (r *Runner) AwaitOpenAttempts(ctx workflow.Context) error {
	if err := r.closeOpenAttempts(ctx, protocol.AttachAttempt); err != nil {
		return err
	}
	r.markers.moveRenamed(ctx)
	return nil
}

// StopOpenAttempts stops the scripts of the attempts that earlier jobs left open.
func (r *Runner) StopOpenAttempts(ctx workflow.Context) error {
	return r.closeOpenAttempts(ctx, protocol.StopAttempt)
}

func (r *Runner) closeOpenAttempts(ctx workflow.Context, mode protocol.AttemptMode) error {
	// The ledger is searched again each time, since closing an attempt can open one of its batched tasks.
	for {
		at := slices.IndexFunc(r.ledger.Entries, ledger.Entry.HasOpenAttempt)
		if at < 0 {
			return nil
		}

		entry := r.ledger.Entries[at]
		state, err := r.attempts.finish(ctx, scriptCall{task: entry.Task, mode: mode})
		if err != nil {
			return err
		}

		r.decideAfterOpenAttempt(ctx, entry.Task, entry.Last.Operation, state)
		for _, batched := range entry.Last.Batch {
			r.decideAfterOpenAttempt(ctx, batched.Task, op.Install, r.ledger.Entry(batched.Task).Last.State)
		}
	}
}

// decideAfterOpenAttempt decides a task's step, once the outcome of an earlier job's attempt at it is known.
// If that attempt has done what the step was to do, the step counts as completed.
func (r *Runner) decideAfterOpenAttempt(ctx workflow.Context, task string, operation op.Op, state ledger.State) {
	i := r.steps.indexOf(task)
	if i < 0 {
		return
	}

	succeeded := state == ledger.Completed
	if succeeded && operation == op.Delete && r.steps.list[i].Operation == op.Delete {
		r.steps.setStatus(i, dag.Completed)
		return
	}

	// A delete removes the task's entry, and this job may be about to install the task again.
	r.planner.Track(ctx)
	r.planner.decide(i)
	if succeeded && r.steps.status(i) == dag.Skipped {
		r.steps.setStatus(i, dag.Completed)
	}
}
