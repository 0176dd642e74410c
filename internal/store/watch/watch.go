// Package watch follows a run by asking it and its servers how they stand, which adds nothing to their histories.
package watch

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	interval     = 200 * time.Millisecond
	queryTimeout = 30 * time.Second
	longestRound = 4 * time.Second
)

// View is how a run stands.
type View struct {
	Cluster string
	Run     protocol.RunProgress
	// Servers are those that have had their part in the run, unless they are left out of it.
	// Their events are only those of this run that are new since the last view.
	Servers []protocol.ServerState
	// PollError is set while Temporal does not answer.
	PollError error
	// Failures are what Temporal keeps retrying for the run.
	Failures []entity.Failure
}

// Watcher follows one run.
type Watcher struct {
	client     entity.Client
	workflowID string
	view       View
	servers    []watched
	// next is the server to ask first.
	next int
	// lookedAt is when failures were last looked for, and nextLook the server at which that stopped.
	lookedAt time.Time
	nextLook int
}

type watched struct {
	state   protocol.ServerState
	lastSeq int
}

// New returns a watcher of a run and the named servers.
func New(c entity.Client, clusterName, workflowID string, servers []string) *Watcher {
	w := &Watcher{client: c, workflowID: workflowID, view: View{Cluster: clusterName}, lookedAt: time.Now()}
	// This is all that is ever known of a run that does not answer.
	w.view.Run.Run = cluster.Run{Number: protocol.RunNumber(clusterName, workflowID), WorkflowID: workflowID, StartedAt: time.Now()}
	for _, name := range servers {
		w.servers = append(w.servers, watched{state: entity.EmptyServer(clusterName, name)})
	}
	return w
}

// Follow calls show with each view until the run has ended, and returns the last.
func (w *Watcher) Follow(ctx context.Context, show func(View) error) (View, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closed := make(chan struct{}, 1)
	go func() {
		_ = w.client.GetWorkflow(ctx, w.workflowID, "").Get(ctx, nil) // Only a nudge: the queries say how it ended.
		closed <- struct{}{}
	}()
	for {
		began := time.Now()
		ended, err := w.poll(ctx)
		if ctx.Err() != nil {
			return w.view, ctx.Err()
		}
		w.view.PollError = err
		if !ended {
			w.pollFailures(ctx)
		}
		if err := show(w.view); err != nil || ended {
			return w.view, err
		}
		// Asking takes the server's time, so a large cluster is asked less often.
		select {
		case <-time.After(min(max(interval, 8*time.Since(began)), 10*time.Second)):
		case <-closed:
		case <-ctx.Done():
		}
	}
}

func (w *Watcher) poll(ctx context.Context) (ended bool, err error) {
	for i := range w.servers {
		w.servers[i].state.Events = nil
	}
	defer w.collect()
	runCtx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	open, err := entity.IsOpen(runCtx, w.client, w.workflowID)
	if err != nil {
		return false, err
	}
	run, err := entity.Run(runCtx, w.client, w.workflowID)
	unanswered := entity.IsQueryFailure(err)
	if err != nil && !unanswered {
		return false, err
	}
	if !unanswered {
		w.view.Run = *run.Progress
	}
	if !open && w.view.Run.Phase != protocol.PhaseEnded {
		w.view.Run.State, w.view.Run.EndedAt, w.view.Run.Error = cluster.Terminated, time.Now(), "its workflow was terminated"
	}
	// Why a workflow does not answer is among the view's failures.
	if unanswered {
		return !open, nil
	}
	err = entity.RefreshConvergence(runCtx, w.client, w.view.Cluster, &w.view.Run)
	if entity.IsQueryFailure(err) {
		err = nil
	}
	if err == nil && !w.view.Run.Phase.BeforeServerWork() {
		err = w.pollServers(ctx, open)
	}
	return !open && err == nil, err
}

// pollServers asks those that have not finished. While the run is open it stops early, so that a large cluster shows
// progress: after a while, to go on from there next time, or at servers that are still in line for their first turn.
func (w *Watcher) pollServers(ctx context.Context, open bool) error {
	var group errgroup.Group
	group.SetLimit(8)
	var inLine atomic.Bool
	patience := longestRound
	if !open {
		w.next, patience = 0, queryTimeout
	}
	for began := time.Now(); w.next < len(w.servers) && (!open || !inLine.Load() && time.Since(began) < longestRound); w.next++ {
		i, seen := w.next, w.inRun(w.servers[w.next].state)
		if seen && w.servers[i].state.Job.Done {
			continue
		}
		group.Go(func() error {
			asked := time.Now()
			err := w.pollServer(ctx, i, patience)
			// The run has just answered, so this one is only late. Temporal gives up before the deadline, with one of several errors.
			if err != nil && open && time.Since(asked) > patience/4 {
				inLine.CompareAndSwap(false, !seen)
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	if inLine.Load() || w.next == len(w.servers) {
		w.next = 0
	}
	return err
}

func (w *Watcher) pollServer(ctx context.Context, i int, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	server := &w.servers[i]
	state, err := entity.Server(ctx, w.client, w.view.Cluster, server.state.Name, protocol.StatusFilter{EventsAfter: server.lastSeq})
	if entity.IsQueryFailure(err) {
		return nil
	}
	if err == nil && w.view.Run.PlanSummary.UpToDate.Has(i) && state.Job != nil {
		state = state.WithSkippedJob(w.view.Run.Run)
	}
	if err != nil || !w.inRun(state) {
		return err
	}
	n := len(state.Events)
	if n > 0 {
		server.lastSeq = state.Events[n-1].Seq
	}
	state.Events = slices.DeleteFunc(state.Events, func(e ledger.Event) bool { return e.Run != state.Job.Run.Number })
	server.state = state
	return nil
}

func (w *Watcher) inRun(state protocol.ServerState) bool {
	return state.Job != nil && state.Job.Run.Nonce == w.view.Run.Nonce
}

func (w *Watcher) collect() {
	w.view.Servers = nil
	for _, server := range w.servers {
		if w.inRun(server.state) && !server.state.Job.Excluded {
			w.view.Servers = append(w.view.Servers, server.state)
		}
	}
}
