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
	if r.Step == r.Outline.Setup {
		err := r.recordResources(ctx)
		if err == nil {
			err = r.openPublication(haltable)
		}
		if err == nil {
			r.enter(ctx, protocol.Working)
		}
		return err
	}
	taken, err := r.takeStep(haltable)
	switch {
	case err == nil && r.Operation != cluster.Recover:
		r.Outline.Resources.Put(taken)
	case err != nil && r.Step > 1:
		// What has been made must not be forgotten with the failure.
		return cmp.Or(r.recordResources(ctx), err)
	}
	return err
}

// recordResources also binds the cluster to its project, now that the project holds something to know it by.
func (r *run) recordResources(ctx workflow.Context) error {
	if r.Outline.Token == "" || !r.Operation.Planned() {
		return nil
	}
	resources := r.Outline.Resources
	update := cluster.Change{Project: &cluster.Project{Token: r.Outline.Token, SSHKeys: resources.IDs(inventory.KindSSHKey)}}
	if r.Operation == cluster.Apply {
		update.Resources = new(append(cluster.Resources{}, resources...))
	}
	return r.record(ctx, "record the shared resources", update)
}

// beginRemovals takes nothing away while what replaces it has failed.
func (r *run) beginRemovals(haltable, ctx workflow.Context) error {
	doomed := r.Outline.Remove
	if doomed.Len() == 0 || r.Totals.FailedServers > 0 {
		r.enter(ctx, protocol.Clearing)
		return nil
	}
	if err := r.awaitUnpaused(haltable); err != nil {
		return err
	}
	r.Assigned, r.ServerCount, r.Selected = r.ServerCount, r.RosterCount, doomed
	r.enter(ctx, protocol.Shrinking)
	return nil
}

// clear takes the next step that comes after the servers' work. One that fails does not keep the others from being tried.
func (r *run) clear(haltable, ctx workflow.Context) error {
	left := r.Outline.Setup + r.Outline.Removals - r.Step
	switch {
	case r.Totals.FailedServers > 0:
		if left > 0 || r.Outline.Remove.Len() > r.Removed.Len() {
			r.note("what was to be removed last stays, until a run in which no server fails")
		}
	case left > 0:
		_, err := r.takeStep(haltable)
		if failure.KindOf(err) != failure.Permanent {
			return err
		}
		if len(r.Faults) < maxNotes {
			r.Faults = append(r.Faults, text.Line(failure.Message(err), ledger.MaxReason))
		}
		return nil
	case len(r.Faults) > 0 || r.Outline.Blocked != "":
		return failure.Permanent.Errorf("%s", strings.TrimSuffix(strings.Join(append(r.Faults, r.Outline.Blocked), ". "), ". "))
	default:
		if err := r.clearMarks(haltable); err != nil {
			return err
		}
	}
	r.enter(ctx, protocol.Ending)
	return nil
}

func (r *run) takeStep(ctx workflow.Context) (cluster.Resource, error) {
	if err := r.awaitUnpaused(ctx); err != nil {
		return cluster.Resource{}, err
	}
	ref := r.stepRef()
	r.Step++
	summary := fmt.Sprintf("resources: step %d of %d", r.Step, r.Outline.Setup+r.Outline.Removals)
	taken, err := wf.ExecuteWithRetry(ctx, r.cloudPatience(), wf.WaitForCancelOptions(summary), protocol.TakeRunStep, ref)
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
	wait.Limit = min(wait.Limit, wf.BriefTimeout)
	if remains, err := wf.ExecuteWithRetry(ctx, wait, wf.Options("list what still costs money"), protocol.ListRemains, r.stepRef()); err != nil {
		r.Notes = append(r.Notes, "what still costs money is unknown: "+text.Line(failure.Message(err), ledger.MaxReason))
	} else {
		r.Remains = &remains
	}
}

func (r *run) stepRef() protocol.StepRef {
	return protocol.StepRef{
		Account: protocol.Account{Cloud: r.Cloud, Owner: r.Owner}, Preview: r.Outline.Preview, Index: r.Step,
		AfterFailure: len(r.Faults) > 0 || r.Outline.Blocked != "",
	}
}

func (r *run) note(note string) {
	if note != "" && len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, note)
	}
}

func (r *run) cloudPatience() wf.RetryPolicy {
	return wf.RetryPolicy{Subject: "Hetzner's API", Limit: r.Cloud.Patience(), Waiting: &r.WaitingFor}
}
