package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/runs"
)

// RunSavedPlan runs the request of a saved plan, without asking: the file is the approval. path names it in messages.
func (r Runner) RunSavedPlan(ctx context.Context, request prepare.Request, path string) error {
	// The plan that is shown is the stored one, which the run follows. The file's copy of it may have been edited.
	approved, err := r.Cluster.Blobs.ChangeSet(ctx, request.Cluster, request.Approved)
	if failure.KindOf(err) == failure.Permanent {
		return fmt.Errorf("%s was made with other state, or has expired; "+
			"check SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS, or make a new plan", path)
	}
	if err != nil {
		return err
	}

	active := r.Cluster.Active
	isOtherRunActive := active != nil && !runs.IsSameWork(active.Request, request.Request)
	if isOtherRunActive && !r.Cluster.Launcher.OnConflict.Supersede {
		return fmt.Errorf("the saved plan is stale: run %d has started since; wait for that, and make a new plan",
			active.Number)
	}

	show := func(*protocol.Request) error {
		r.showPlan(approved.ChangeSet, cluster.Apply)
		return nil
	}
	review := func() error { return r.checkNotStale(ctx, request.Request, &approved.ChangeSet) }
	return r.storeAndRun(ctx, request, show, review)
}

// checkNotStale does the check that the run would do, so that a plan that is stale already supersedes no other run.
func (r Runner) checkNotStale(ctx context.Context, request protocol.Request, approved *changeset.ChangeSet) error {
	current, err := r.Cluster.Commands.Plan(ctx, request)
	if err != nil {
		return err
	}
	const mustMatchExactly = true
	if err := protocol.NewPlanSummary(current.Result, approved, mustMatchExactly).Err(); err != nil {
		return errors.New(failure.Message(err))
	}
	return nil
}
