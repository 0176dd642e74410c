package runner

import (
	"context"
	"fmt"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/runs"
)

// The methods in this file act on the cluster's active run, and must be called only if there is one.

// Pause pauses the run. Once it has succeeded, no server starts another script.
func (r Runner) Pause(ctx context.Context) error {
	if err := r.controller().Pause(ctx); err != nil {
		return err
	}
	return r.printRunNotice("is paused. Running scripts finish, and nothing new starts until slipway resume.")
}

// Resume resumes the run if it is paused. If no other process executes the run, Resume does, until it has ended.
func (r Runner) Resume(ctx context.Context) error {
	wasPaused, err := r.controller().Resume(ctx)
	if err != nil {
		return err
	}

	switch {
	case !r.Cluster.HasRunWorker():
		r.Console.Say("Nothing else is carrying out run %d, so this command does.", r.Cluster.Active.Number)
		return r.finishActive(ctx)
	case wasPaused:
		return r.printRunNotice("is resumed.")
	}
	return r.printRunNotice("is not paused.")
}

// Approve shows the plan with which the run is waiting, asks, and follows the approved run to its end.
func (r Runner) Approve(ctx context.Context) error {
	run := r.Cluster.Active
	if run.Phase != protocol.PhaseApproval {
		return fmt.Errorf("run %d is not waiting for an approval; see slipway status", run.Number)
	}
	plan, err := r.Cluster.Blobs.ChangeSet(ctx, r.Cluster.Name(), run.PlanSummary.ChangeSet)
	if err != nil {
		return err
	}

	r.showPlan(plan.ChangeSet, run.Operation)
	question := fmt.Sprintf("Approve run %d, %s by %s?", run.Number, run.Title(), run.RequestedBy)
	if err := r.Console.Confirm(ctx, question); err != nil {
		return err
	}
	if err := r.controller().Approve(ctx, run.PlanSummary.ChangeSet); err != nil {
		return err
	}
	return r.finishActive(ctx)
}

// Cancel cancels the run, follows it to its end, and prints its result. It succeeds unless some script could not be
// killed.
func (r Runner) Cancel(ctx context.Context) error {
	view, err := r.controller().Cancel(ctx)
	if err != nil {
		return r.handleInterrupt(ctx, view, err)
	}

	result := render.NewResult(view)
	if err := r.Console.Print(result); err != nil {
		return err
	}
	if result.Totals.Unknown > 0 {
		scripts := text.Count(result.Totals.Unknown, "script")
		return fmt.Errorf("%s may still be running on hosts that could not be reached", scripts)
	}
	return nil
}

func (r Runner) controller() runs.Controller {
	return runs.Controller{Cluster: r.Cluster.Cluster, Operator: r.Console}
}

func (r Runner) finishActive(ctx context.Context) error {
	active := r.Cluster.Active
	return r.finish(ctx, prepare.Request{Request: active.Request}, active.WorkflowID)
}

// printRunNotice prints a sentence whose subject is the run.
func (r Runner) printRunNotice(predicate string) error {
	number := r.Cluster.Active.Number
	message := fmt.Sprintf("Run %d %s", number, predicate)
	return r.Console.Print(console.Notice{Cluster: r.Cluster.Name(), Run: number, Message: message})
}
