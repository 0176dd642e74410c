package run

import (
	"cmp"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// maxNotes bounds the notes and the faults that a run carries.
const maxNotes = 100

// provision takes the next step that comes before the servers' work.
func (r *run) provision(haltable, ctx workflow.Context) error {
	if r.Step == r.PlanSummary.SetupSteps {
		err := r.recordResources(ctx)
		if err == nil {
			err = r.openPublication(haltable)
		}
		if err == nil {
			r.enter(ctx, protocol.PhaseServers)
		}
		return err
	}
	taken, err := r.takeStep(haltable)
	switch {
	case err == nil && r.Operation != cluster.Recover:
		r.PlanSummary.Resources.Put(taken)
	case err != nil && r.Step > 1:
		// What has been made must not be forgotten with the failure.
		return cmp.Or(r.recordResources(ctx), err)
	}
	return err
}

// recordResources also binds the cluster to its project, now that the project holds something to know it by.
func (r *run) recordResources(ctx workflow.Context) error {
	if r.PlanSummary.TokenHash == "" || !r.Operation.WorksFromDesired() {
		return nil
	}
	resources := r.PlanSummary.Resources
	update := cluster.Change{Project: &cluster.HetznerProject{Token: r.PlanSummary.TokenHash, SSHKeys: resources.IDs(inventory.KindSSHKey)}}
	if r.Operation == cluster.Apply {
		update.Resources = new(append(cluster.Resources{}, resources...))
	}
	return r.record(ctx, "record the shared resources", update)
}

// beginRemovals takes nothing away while what replaces it has failed.
func (r *run) beginRemovals(haltable, ctx workflow.Context) error {
	doomed := r.PlanSummary.RemoveServers
	if doomed.Len() == 0 || r.Totals.FailedServers > 0 {
		r.enter(ctx, protocol.PhaseRemovals)
		return nil
	}
	if err := r.awaitUnpaused(haltable); err != nil {
		return err
	}
	r.Assigned, r.ServerCount, r.Selected = r.ServerCount, r.RosterCount, doomed
	r.enter(ctx, protocol.PhaseScaleDown)
	return nil
}

// clear takes the next step that comes after the servers' work. One that fails does not keep the others from being tried.
func (r *run) clear(haltable, ctx workflow.Context) error {
	left := r.PlanSummary.SetupSteps + r.PlanSummary.RemovalSteps - r.Step
	switch {
	case r.Totals.FailedServers > 0:
		if left > 0 || r.PlanSummary.RemoveServers.Len() > r.Removed.Len() {
			r.note("what was to be removed last stays, until a run in which no server fails")
		}
	case left > 0:
		_, err := r.takeStep(haltable)
		if failure.KindOf(err) != failure.Permanent {
			return err
		}
		if len(r.RemovalErrors) < maxNotes {
			r.RemovalErrors = append(r.RemovalErrors, text.Line(failure.Message(err), ledger.MaxReason))
		}
		return nil
	case len(r.RemovalErrors) > 0 || r.PlanSummary.Blocked != "":
		return failure.Permanent.Errorf("%s", strings.TrimSuffix(strings.Join(append(r.RemovalErrors, r.PlanSummary.Blocked), ". "), ". "))
	default:
		if err := r.clearMarks(haltable); err != nil {
			return err
		}
	}
	r.enter(ctx, protocol.PhaseCleanUp)
	return nil
}

func (r *run) takeStep(ctx workflow.Context) (cluster.Resource, error) {
	if err := r.awaitUnpaused(ctx); err != nil {
		return cluster.Resource{}, err
	}
	ref := r.stepRef()
	r.Step++
	summary := fmt.Sprintf("resources: step %d of %d", r.Step, r.PlanSummary.SetupSteps+r.PlanSummary.RemovalSteps)
	taken, err := wf.ExecuteWithRetry(ctx, r.cloudPatience(), wf.WaitForCancelOptions(summary), protocol.ApplyStoredStep, ref)
	if err == nil {
		r.note(taken.Note)
	}
	return taken.Resource, err
}

func (r *run) listRemains(ctx workflow.Context) {
	if r.Cloud.Token == "" || ctx.Err() != nil {
		return
	}
	wait := r.cloudPatience()
	wait.Timeout = min(wait.Timeout, wf.BriefTimeout)
	remains, err := wf.ExecuteWithRetry(ctx, wait, wf.Options("list what still costs money"), protocol.ListLeftovers, r.stepRef())
	if err != nil {
		r.Notes = append(r.Notes, "what still costs money is unknown: "+text.Line(failure.Message(err), ledger.MaxReason))
	} else {
		r.Leftovers = &remains
	}
}

func (r *run) stepRef() protocol.StepRef {
	return protocol.StepRef{
		HetznerAccount: protocol.HetznerAccount{Access: r.Cloud, Owner: r.Owner}, ChangeSet: r.PlanSummary.ChangeSet, Index: r.Step,
		AfterFailure: len(r.RemovalErrors) > 0 || r.PlanSummary.Blocked != "",
	}
}

func (r *run) note(note string) {
	if note != "" && len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, note)
	}
}

func (r *run) cloudPatience() wf.RetryPolicy {
	return wf.RetryPolicy{Subject: "Hetzner's API", Timeout: r.Cloud.RetryTimeout(), WaitingFor: &r.WaitingFor}
}
