package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// Approval says how a command gets its plan approved.
type Approval struct {
	// Question is asked after the plan has been shown. If it is empty, the command line is approval enough, unless the
	// plan destroys something.
	Question string
	// RefuseLosses refuses a plan that would lose data, an address or a safeguard. --allow-destroy turns it off.
	RefuseLosses bool
	// VerifyHosts starts a run with --yes even if the plan is empty, so that success proves that every host answered.
	VerifyHosts bool
	// WaitsForKubernetes offers a run even if the plan is empty, since a plan does not say whether Kubernetes is healthy.
	WaitsForKubernetes bool
}

// errNothingToDo ends a command whose plan is empty.
var errNothingToDo = errors.New("there is nothing to do")

// PlanAndRun shows a request's plan, has it approved, and runs it. The run destroys nothing that this plan did not
// show.
func (r Runner) PlanAndRun(ctx context.Context, request prepare.Request, approval Approval) error {
	approve := func(stored *protocol.Request) error { return r.approvePlan(ctx, stored, approval) }
	review := func() error { return r.reviewBeforeSuperseding(ctx, request, approval) }

	err := r.storeAndRun(ctx, request, approve, review)
	if errors.Is(err, errNothingToDo) {
		const message = "Nothing was done, since nothing needs to change."
		return r.Console.Print(console.Notice{Cluster: request.Cluster, Message: message})
	}
	return err
}

// approvePlan shows a stored request's plan and asks for approval. It writes the plan's digest into the request, which
// ties the approval to the plan that was shown.
func (r Runner) approvePlan(ctx context.Context, request *protocol.Request, approval Approval) error {
	plan, err := r.Cluster.Commands.Plan(ctx, *request)
	if err != nil {
		return err
	}
	if err := plan.Err(); err != nil {
		return err
	}
	r.showPlan(plan.ChangeSet, request.Operation)
	if err := approval.checkAllowed(&plan.ChangeSet); err != nil {
		return err
	}
	request.Approved = plan.Digest

	// A script that can neither agree nor be asked must not take outdated tasks for a cluster that is up to date.
	if plan.HasOnlyOutdatedTasks() && !r.Console.AssumesYes() && !r.Console.IsInteractive() {
		return changeset.OutdatedError(plan.OutdatedCount())
	}
	question, err := approval.questionFor(&plan.ChangeSet, *request, r.Console.AssumesYes())
	if err != nil || question == "" {
		return err
	}
	return r.Console.Confirm(ctx, question)
}

// reviewBeforeSuperseding shows the plan for which the active run would be cancelled. A plan that is going to be
// refused or declined must fail here, before it has cost that run.
func (r Runner) reviewBeforeSuperseding(ctx context.Context, request prepare.Request, approval Approval) error {
	plan, err := request.StoreAndPlan(ctx, r.Cluster)
	if err != nil {
		return err
	}
	if err := plan.Err(); err != nil {
		return err
	}

	// With --yes nobody reads this plan, and the one that counts is shown after the cancellation.
	if !r.Console.AssumesYes() {
		r.showPlan(plan.ChangeSet, request.Operation)
	}
	if err := approval.checkAllowed(&plan.ChangeSet); err != nil {
		return err
	}

	// Without --supersede, the launcher asks this question next anyway.
	if r.Cluster.Launcher.OnConflict.Supersede && approval.needsQuestion(&plan.ChangeSet) {
		return r.Console.Confirm(ctx, fmt.Sprintf("Supersede run %d for this?", r.Cluster.Active.Number))
	}
	return nil
}

// showPlan prints a plan as progress, since the command's result is that of the run.
func (r Runner) showPlan(changes changeset.ChangeSet, operation cluster.Operation) {
	render.Plan{ChangeSet: changes, Operation: operation}.Write(r.Console.Stderr)
}

// checkAllowed returns an error for a plan that no answer can approve.
func (a Approval) checkAllowed(changes *changeset.ChangeSet) error {
	if len(changes.Refusals) == 0 && a.RefuseLosses {
		return changes.CheckLosses()
	}
	return changes.Err()
}

func (a Approval) needsQuestion(changes *changeset.ChangeSet) bool {
	return a.Question != "" || slices.ContainsFunc(changes.Changes, changeset.Change.IsDestructive)
}

// questionFor returns what to ask before a plan is run, or "" if nothing need be asked. It returns errNothingToDo if
// there is no reason for a run.
func (a Approval) questionFor(changes *changeset.ChangeSet, request protocol.Request, assumesYes bool) (string, error) {
	question := cmp.Or(a.Question, "Go ahead?")

	if changes.IsEmpty() {
		// A destroy still has the state to forget, and --force has markers to rewrite.
		runsAnyway := request.Operation == cluster.Destroy || request.Force || (assumesYes && a.VerifyHosts)
		switch {
		case len(changes.Unreachable) > 0:
			// Nothing is known of those servers. The run has to try them, and fails if they still do not answer.
			return question, nil
		case a.WaitsForKubernetes:
			return "Wait for Kubernetes to converge?", nil
		case !runsAnyway:
			return "", errNothingToDo
		}
	}

	if !a.needsQuestion(changes) {
		return "", nil
	}
	return question, nil
}
