package run

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/planner"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// preflight checks everything that can be checked before anything is created or run, and then makes the request's
// desired state the cluster's.
type preflight struct {
	info     *runInfo
	status   *status
	approval *approval

	// unknown receives what an adoption or a recovery could not find out.
	unknown *[]string
}

// computePlan works out which servers the run involves, and what it would change.
func (p *preflight) computePlan(ctx workflow.Context) error {
	scope, plan, err := planner.Planner{WaitingFor: p.status.waitingFor}.Plan(ctx, *p.info.request)
	// The scope is kept after an error too, since it tells the clean-up whether to call the publisher and emit events.
	*p.info.scope = scope
	*p.info.plan = plan
	return err
}

// awaitApproval waits for an approval if the plan destroys something and the request came without one.
func (p *preflight) awaitApproval(ctx workflow.Context) error {
	plan := p.info.plan
	needsApproval := plan.Unapproved != "" && p.info.request.Approved == ""
	if !needsApproval || plan.Refusal != "" {
		return nil
	}

	if err := p.approval.await(ctx); err != nil {
		return err
	}

	// The approval is of the plan that was shown, and the cluster may have changed during the wait.
	// checkPlan fails if the new plan destroys more.
	p.info.request.Approved = plan.ChangeSet
	return p.computePlan(ctx)
}

// checkPlan fails if the plan is refused, stale, or destroys something that was not approved.
func (p *preflight) checkPlan(workflow.Context) error {
	return p.info.plan.Err()
}

// commit records the request's desired state in the cluster. A cancel does not interrupt it.
func (p *preflight) commit(ctx workflow.Context) error {
	p.copyPlanToResult()

	request := *p.info.request
	if request.Operation.Traits().Desired >= cluster.DesiredUpdatesRoster {
		commit := protocol.CommitRequest{
			Request:         request,
			Nonce:           p.info.record.Nonce,
			TokenUnverified: p.info.scope.Hetzner.Token == "",
		}
		_, err := wf.Execute(wf.Uncancellable(ctx), wf.Options("record the desired state"), protocol.CommitDesired, commit)
		if err != nil {
			return err
		}
	}

	recovery := p.info.plan.Recovery
	if recovery == nil {
		return nil
	}
	*p.info.owner = recovery.Owner
	return recordChange(ctx, p.info, "record the UID found in the labels", cluster.Change{Recovered: recovery})
}

func (p *preflight) copyPlanToResult() {
	record := p.info.record
	record.ChangeSet = p.info.approvedChangeSet()
	record.ChangeSummary = p.info.plan.ChangeSummary
	*p.unknown = p.info.plan.Unknown

	// A request that came with its approval was approved by whoever sent it. The exception is an enrollment, which sets
	// ExpectedDesired: it comes with an empty change set, which no person has seen.
	request := p.info.request
	if request.Approved != "" && request.ExpectedDesired == "" {
		record.ApprovedBy = cmp.Or(record.ApprovedBy, record.RequestedBy)
	}
}

// reconcileSchedules makes the Temporal Schedules for syncs and backups match the committed desired state.
func (p *preflight) reconcileSchedules(ctx workflow.Context) error {
	desiredState := protocol.BlobRef{Cluster: p.info.request.Cluster, Digest: p.info.request.Desired}
	options := wf.Options("update the Schedules")
	_, err := wf.Execute(wf.Uncancellable(ctx), options, protocol.ReconcileSchedules, desiredState)
	return err
}

// deleteSchedules comes before a destroy removes anything, so that no sync repairs what the destroy takes apart.
func (p *preflight) deleteSchedules(ctx workflow.Context) error {
	nothing := protocol.BlobRef{Cluster: p.info.request.Cluster}
	_, err := wf.Execute(wf.Uncancellable(ctx), wf.Options("remove the Schedules"), protocol.ReconcileSchedules, nothing)
	return err
}
