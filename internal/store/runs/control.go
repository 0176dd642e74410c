package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// Controller steers a cluster's active run. Cluster.Active must not be nil.
//
// Each command is a Temporal update, which the run answers or refuses. Each also exists as a signal, which needs no
// answer and is durable at once. The controller falls back on the signal when an update gets no answer.
//
// The handlers belong to the worker and not to the run, so a run that an older release has started answers updates as
// soon as a current worker executes it.
type Controller struct {
	Cluster  *Cluster
	Operator Operator
}

// Pause pauses the run. Once it has returned nil, no server starts another script, because the run answers the update
// only after its servers have handled the pause.
func (c Controller) Pause(ctx context.Context) error {
	command := protocol.Command{RequestedBy: c.Operator.Actor()}
	err := c.updateOrSignal(ctx, protocol.PauseUpdate, protocol.PauseSignal, command)
	if errors.Is(err, errOlderWorker) {
		return fmt.Errorf("%w, so a script may still start before the run pauses; "+
			"see slipway status, and restart slipway server or the workers with this version", err)
	}
	return err
}

// Resume resumes the run if it is paused, or if one of its tasks has paused on an error, and reports whether it was.
// It does not start a worker for the run.
func (c Controller) Resume(ctx context.Context) (bool, error) {
	isPaused, err := c.isPaused(ctx)
	if err != nil || !isPaused {
		return false, err
	}

	command := protocol.Command{RequestedBy: c.Operator.Actor()}
	err = c.updateOrSignal(ctx, protocol.ResumeUpdate, protocol.ResumeSignal, command)
	// Nothing depends on when a resume takes effect, so the signal is enough.
	if errors.Is(err, errOlderWorker) {
		return true, nil
	}
	return true, err
}

func (c Controller) isPaused(ctx context.Context) (bool, error) {
	control := c.Cluster.Active.Control
	if control.Cancelled {
		return false, nil
	}
	if control.Paused {
		return true, nil
	}

	servers, _, err := c.Cluster.QueryServers(ctx, cluster.Names(c.Cluster.State.Roster), protocol.StatusFilter{})
	hasPausedTask := func(server protocol.ServerState) bool {
		return server.Job != nil && slices.Contains(server.Job.Statuses, dag.Paused)
	}
	return slices.ContainsFunc(servers, hasPausedTask), err
}

// Approve approves the change set with the given digest. It fails if the run is not waiting with that very change set:
// the operator may have taken long to answer, and another run may have the same workflow ID by now.
func (c Controller) Approve(ctx context.Context, changeSet digest.Digest) error {
	command := protocol.Command{RequestedBy: c.Operator.Actor(), Plan: changeSet}
	err := c.updateOrSignal(ctx, protocol.ApproveUpdate, protocol.ApproveSignal, command)
	if !errors.Is(err, errOlderWorker) {
		return err
	}

	// The run drops a signal that it refuses. A query is answered after the signal, and so shows the outcome.
	run, err := entity.Run(ctx, c.Cluster.client, c.Cluster.Active.WorkflowID)
	if err != nil {
		return err
	}
	if run.Progress.ApprovedBy == "" || run.Progress.PlanSummary.ChangeSet != changeSet {
		return fmt.Errorf("run %d is no longer waiting for an approval of this plan; see slipway status",
			c.Cluster.Active.Number)
	}
	return nil
}
