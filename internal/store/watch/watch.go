// Package watch follows a run by polling it and its servers with queries, which add nothing to their histories.
//
// Start with Watcher.Follow. servers.go polls the servers without overloading Temporal when there are many, and
// failures.go looks for activities and workflow tasks that Temporal keeps retrying.
package watch

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	// Queries cost Temporal and the worker time, so the pause after a poll is a multiple of what the poll took.
	// A large cluster is therefore polled less often.
	pausePerPollDuration = 8
	minPause             = 200 * time.Millisecond
	maxPause             = 10 * time.Second

	queryTimeout = 30 * time.Second
)

// View is a snapshot of a run.
type View struct {
	Cluster string
	Run     protocol.RunProgress
	// Servers has the servers that the run has assigned work to, except those that it excludes.
	// Their Events are only those of this run that are new since the previous view.
	Servers []protocol.ServerState
	// PollError is set while Temporal does not answer. The rest of the view is then what was last known.
	PollError error
	// Failures has what Temporal keeps retrying in the run's workflows.
	Failures []entity.Failure
}

// Watcher follows one run.
type Watcher struct {
	client     entity.Client
	workflowID string
	view       View
	servers    *serverPoller
	failures   *failurePoller
}

// New returns a watcher of a run and of the named servers. The names must be in the order of the run's own list.
func New(c entity.Client, clusterName, workflowID string, servers []string) *Watcher {
	// This is all that will ever be known of a run whose workflow fails every query.
	view := View{Cluster: clusterName}
	view.Run.Run = cluster.Run{
		Number:     protocol.RunNumber(clusterName, workflowID),
		WorkflowID: workflowID,
		StartedAt:  time.Now(),
	}
	return &Watcher{
		client:     c,
		workflowID: workflowID,
		view:       view,
		servers:    newServerPoller(c, clusterName, servers),
		failures:   &failurePoller{client: c, lastPoll: time.Now()},
	}
}

// Follow calls onView with each new view until the run has ended, and returns the last view. It keeps trying while
// Temporal does not answer, and stops early only if ctx ends or onView returns an error.
func (w *Watcher) Follow(ctx context.Context, onView func(View) error) (View, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// The end of the workflow cuts the current pause short. How it ended is left to the next poll.
	workflowClosed := make(chan struct{}, 1)
	go func() {
		_ = w.client.GetWorkflow(ctx, w.workflowID, "").Get(ctx, nil)
		workflowClosed <- struct{}{}
	}()

	// The wait package does not fit here, since the pause varies and an event can end it.
	for {
		started := time.Now()
		ended, pollErr := w.poll(ctx)
		w.view.Servers = w.servers.participants(&w.view.Run)
		if ctx.Err() != nil {
			return w.view, ctx.Err()
		}
		w.view.PollError = pollErr
		if !ended {
			w.view.Failures = w.failures.poll(ctx, w.view, w.servers)
		}

		err := onView(w.view)
		if err != nil || ended {
			return w.view, err
		}

		pause := min(max(minPause, pausePerPollDuration*time.Since(started)), maxPause)
		select {
		case <-time.After(pause):
		case <-workflowClosed:
		case <-ctx.Done():
		}
	}
}

// poll queries the run and its servers once. It reports whether the run has ended and the view of it is complete.
func (w *Watcher) poll(ctx context.Context) (bool, error) {
	w.servers.clearEvents()
	runCtx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()

	// The status is read first. In the other order, a run that ends between the two calls would look terminated.
	isOpen, err := entity.IsOpen(runCtx, w.client, w.workflowID)
	if err != nil {
		return false, err
	}
	run, err := entity.Run(runCtx, w.client, w.workflowID)
	queryFailed := entity.IsQueryFailure(err)
	if err != nil && !queryFailed {
		return false, err
	}

	if !queryFailed {
		w.view.Run = *run.Progress
	}
	if !isOpen && w.view.Run.Phase != protocol.PhaseEnded {
		w.view.Run.State = cluster.Terminated
		w.view.Run.EndedAt = time.Now()
		w.view.Run.Error = "its workflow was terminated"
	}
	// A failed query is no poll error. The view's Failures say why the workflow fails.
	if queryFailed {
		return !isOpen, nil
	}

	err = entity.RefreshConvergence(runCtx, w.client, w.view.Cluster, &w.view.Run)
	if err != nil && !entity.IsQueryFailure(err) {
		return false, err
	}
	if w.view.Run.Phase.BeforeServerWork() {
		return !isOpen, nil
	}

	if isOpen {
		return false, w.servers.pollSome(ctx, &w.view.Run)
	}
	err = w.servers.pollAll(ctx, &w.view.Run)
	return err == nil, err
}
