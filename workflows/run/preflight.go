package run

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/planner"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// approvalTimeout keeps a run that nobody answers from holding the cluster for ever.
const approvalTimeout = 24 * time.Hour

// preflight checks everything that can be checked before anything is bought or run, then
// commits the plan. Checks run under haltable; what must not be left half done, under ctx.
func (r *run) preflight(haltable, ctx workflow.Context) (err error) {
	look := planner.Planner{WaitingFor: &r.WaitingFor}
	r.Scope, r.PlanSummary, err = look.Plan(haltable, r.request)
	if err != nil {
		return err
	}
	if r.PlanSummary.Refusal == "" && r.PlanSummary.Unapproved != "" && r.request.Approved == "" {
		if err := r.awaitApproval(haltable); err != nil {
			return err
		}
		// The approval is of the plan that was shown, and the world has had time to move.
		r.request.Approved = r.PlanSummary.ChangeSet
		r.Scope, r.PlanSummary, err = look.Plan(haltable, r.request)
		if err != nil {
			return err
		}
	}
	if err := r.PlanSummary.Err(); err != nil {
		return err
	}
	if err := r.awaitUnpaused(haltable); err != nil {
		return err
	}
	if err := r.markAndCommit(haltable, ctx); err != nil {
		return err
	}
	r.tellOf(ctx, "started")
	if err := r.keepSchedule(ctx); err != nil {
		return err
	}
	next := protocol.PhaseResources
	if r.Operation == cluster.Restore {
		next = protocol.PhaseRestore
	}
	r.enter(ctx, next)
	return nil
}

func (r *run) awaitApproval(ctx workflow.Context) error {
	r.WaitingFor = "slipway approve, or the signal approve, since it would " + r.PlanSummary.Unapproved
	r.enter(ctx, protocol.PhaseApproval)
	r.tellOf(ctx, "waiting")
	approved, err := workflow.AwaitWithTimeout(ctx, approvalTimeout, func() bool { return r.ApprovedBy != "" })
	r.WaitingFor = ""
	if err == nil && !approved {
		err = failure.Permanent.Errorf("nobody approved it within %s; start it again, and run slipway approve", text.Duration(approvalTimeout))
	}
	r.enter(ctx, protocol.PhasePreflight)
	return err
}

func (r *run) awaitUnpaused(ctx workflow.Context) error {
	return cmp.Or(workflow.Await(ctx, func() bool { return !r.Control.Paused }), ctx.Err())
}

// markAndCommit commits nothing in a state that has been overtaken. A recovery must first take on the UID that it marks under.
func (r *run) markAndCommit(haltable, ctx workflow.Context) error {
	if r.Operation == cluster.Recover {
		if err := r.suspendPublisher(haltable); err != nil {
			return err
		}
		if err := r.commit(ctx); err != nil {
			return err
		}
		return r.leaveMark(haltable)
	}
	if err := r.leaveMark(haltable); err != nil {
		return err
	}
	return r.commit(ctx)
}

func (r *run) commit(ctx workflow.Context) error {
	r.Unknown, r.ChangeSet, r.ChangeSummary = r.PlanSummary.Unknown, cmp.Or(r.request.Approved, r.PlanSummary.ChangeSet), r.PlanSummary.ChangeSummary
	if r.request.Approved != "" && r.request.ExpectedDesired == "" {
		r.ApprovedBy = cmp.Or(r.ApprovedBy, r.RequestedBy)
	}
	// A builder is no member of the cluster.
	if r.Operation.WorksFromDesired() && r.Operation != cluster.BuildImage {
		commit := protocol.CommitRequest{Request: r.request, Nonce: r.Nonce, TokenUnverified: r.Cloud.Token == ""}
		if _, err := wf.Execute(ctx, wf.Options("record the plan"), protocol.CommitDesired, commit); err != nil {
			return err
		}
	}
	recovery := r.PlanSummary.Recovery
	if recovery == nil {
		return nil
	}
	r.Owner = recovery.Owner
	return r.record(ctx, "take on the UID in the labels", cluster.Change{Recovered: recovery})
}
