package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	refreshTimeout  = 30 * time.Second
	refreshAttempts = 3
)

// Cluster is a snapshot of one cluster's state and of its active run. Refresh updates it.
type Cluster struct {
	State cluster.State
	// Active is nil if the cluster has no unfinished run.
	Active *ActiveRun
	Blobs  *blob.Store

	client  entity.Client
	workers Workers
}

// ActiveRun is a run whose workflow is open.
type ActiveRun struct {
	protocol.RunProgress
	Request protocol.Request
	// QueryFails is true if the run's workflow keeps failing. The other fields then have only what the Cluster workflow
	// knows of the run.
	QueryFails bool
}

func newActiveRun(run protocol.RunInput) *ActiveRun {
	return &ActiveRun{RunProgress: *run.Progress, Request: run.Request}
}

// LoadCluster reads the state of the named cluster, and finds its active run.
func LoadCluster(ctx context.Context, c entity.Client, workers Workers, name string) (*Cluster, error) {
	loaded := &Cluster{Blobs: blob.NewStore(c), client: c, workers: workers}
	loaded.State.Cluster = name
	if err := loaded.Refresh(ctx); err != nil {
		return nil, err
	}
	return loaded, nil
}

// Name returns the cluster's name.
func (c *Cluster) Name() string { return c.State.Cluster }

// Refresh reads the cluster's state and its active run again.
func (c *Cluster) Refresh(ctx context.Context) error {
	var err error
	for range refreshAttempts {
		err = c.read(ctx)
		if !isUnanswered(err) {
			return err
		}
		if err := c.workers.CheckAlive(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("a worker is running, but Temporal is too slow to read cluster %s; try again later: %w",
		c.Name(), err)
}

func (c *Cluster) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()

	state, err := entity.Cluster(ctx, c.client, c.Name())
	if entity.IsQueryFailure(err) {
		return c.ExplainQueryFailure(ctx, entity.QueryFailure(protocol.ClusterID(c.Name()), err))
	}
	if err != nil {
		return err
	}
	c.State = state
	c.Active, err = c.findActiveRun(ctx)
	return err
}

// isUnanswered reports whether a query has failed because nothing polls its task queue, or because Temporal or the
// worker is slow. The error does not say which.
func isUnanswered(err error) bool {
	_, timedOut := errors.AsType[*serviceerror.DeadlineExceeded](err)
	_, noPoller := errors.AsType[*serviceerror.FailedPrecondition](err)
	return timedOut || noPoller || errors.Is(err, context.DeadlineExceeded)
}

// findActiveRun returns the run that holds the cluster or, if none does, one that has been started and has yet to be
// admitted. The Cluster workflow learns of a run's progress only at its end, so findActiveRun also brings the holder's
// record in c.State up to date.
func (c *Cluster) findActiveRun(ctx context.Context) (*ActiveRun, error) {
	holder := c.State.ActiveRun()
	workflowID := protocol.RunID(c.Name(), c.State.NextRunNumber())
	if holder != nil {
		workflowID = holder.WorkflowID
	}

	isOpen, err := entity.IsOpen(ctx, c.client, workflowID)
	if err != nil {
		return nil, err
	}
	if !isOpen && holder == nil {
		return nil, nil
	}

	run, err := entity.Run(ctx, c.client, workflowID)
	switch {
	case isOpen && entity.IsQueryFailure(err):
		return c.failingRun(workflowID, holder), nil
	case entity.IsNotFound(err), entity.IsQueryFailure(err):
		markTerminated(holder)
		return nil, nil
	case err != nil:
		return nil, err
	case isOpen:
		if holder != nil {
			holder.State = run.Progress.State
			holder.Totals = run.Progress.Totals
		}
		return newActiveRun(run), nil
	}

	// The workflow is closed. Either it has ended since the cluster's state was read, or it was terminated.
	if run.Progress.Phase == protocol.PhaseEnded {
		*holder = run.Progress.Run
	}
	markTerminated(holder)
	return nil, nil
}

// markTerminated marks the record of a run whose workflow is no longer open, unless the run has recorded its end.
func markTerminated(holder *cluster.Run) {
	if holder != nil && holder.EndedAt.IsZero() {
		holder.State = cluster.Terminated
	}
}

// failingRun describes a run that cannot be queried. holder is nil if the run has yet to be admitted.
func (c *Cluster) failingRun(workflowID string, holder *cluster.Run) *ActiveRun {
	record := cluster.Run{
		Number:      protocol.RunNumber(c.Name(), workflowID),
		WorkflowID:  workflowID,
		Operation:   "an unknown operation",
		RequestedBy: "an unknown user",
		State:       cluster.Running,
	}
	if holder != nil {
		record = *holder
	}

	run := &ActiveRun{QueryFails: true}
	run.Run = record
	run.Request = protocol.Request{Cluster: c.Name(), Operation: record.Operation, Desired: record.Desired}
	return run
}

// QueryServers returns a state for each name, in order. A server whose workflow keeps failing has an empty state, and
// is listed among the failures.
func (c *Cluster) QueryServers(
	ctx context.Context, names []string, filter protocol.StatusFilter,
) ([]protocol.ServerState, []entity.Failure, error) {
	servers, err := entity.FilteredServers(ctx, c.client, c.Name(), names, filter)
	if !entity.IsQueryFailure(err) {
		return servers, nil, err
	}

	// The first failure has cancelled the other parallel queries, so ask again one at a time.
	var failures []entity.Failure
	for i, name := range names {
		servers[i], err = entity.Server(ctx, c.client, c.Name(), name, filter)
		if entity.IsQueryFailure(err) {
			servers[i] = entity.EmptyServer(c.Name(), name)
			failures = append(failures, entity.QueryFailure(protocol.ServerID(c.Name(), name), err))
		} else if err != nil {
			return nil, nil, err
		}
	}
	return servers, failures, nil
}

// ExplainQueryFailure returns an error that says why a workflow whose query has failed keeps failing, and what to do.
func (c *Cluster) ExplainQueryFailure(ctx context.Context, queryFailure entity.Failure) error {
	cause := queryFailure
	pending, _ := entity.PendingFailures(ctx, c.client, queryFailure.WorkflowID) // The query's own error will do.
	if len(pending) > 0 {
		// A failing workflow task is listed after any failing activities.
		cause = pending[len(pending)-1]
	}
	return fmt.Errorf(
		"%s; its state is kept, so run the version of Slipway that last worked with it, or a newer one", cause)
}

// participants returns the names of the servers that a run may involve, in the order in which the run indexes them.
func (c *Cluster) participants(ctx context.Context, request protocol.Request) ([]string, error) {
	if request.Operation == cluster.Converge {
		return nil, nil
	}
	if !request.Operation.WorksFromDesired() {
		return cluster.Names(c.State.Roster), nil
	}

	want, err := c.Blobs.Desired(ctx, request.Cluster, request.Desired)
	if err != nil {
		// The run is about to fail for the same reason, and explains it better.
		return nil, ctx.Err()
	}
	if request.Operation != cluster.Apply {
		return want.ServerNames(), nil
	}

	// An apply also involves the servers that have left the spec.
	state := c.State.UnlessDestroyed()
	roster, _, _ := state.NextRoster(want) // If the roster is invalid, the run reports that.
	return cluster.Names(roster), nil
}
