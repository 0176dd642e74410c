package starter

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/internal/store/watch"
)

// triesAfterCancel is how many more times an activity may fail before a cancelled run is terminated.
// Temporal tries every five seconds.
const triesAfterCancel = 6

// cancelActive cancels the unfinished run, and carries out what is left of it.
func (t *target) cancelActive(ctx context.Context) (render.Result, error) {
	err := t.command(ctx, protocol.CancelSignal)
	_, stuck := errors.AsType[stuckError](err)
	if stuck {
		err = t.cancelServers(ctx)
	}
	// Not found means that the run has just ended by itself.
	if err != nil && !entity.IsNotFound(err) {
		return render.Result{}, err
	}
	t.active.Progress.Control.Cancelled = true
	seen := failureCounts{}
	return t.follow(ctx, t.active.Request, t.active.Progress.WorkflowID, func(view watch.View) error {
		failure, stuck := seen.persistent(view.Failures)
		if !stuck || !view.Run.EndedAt.IsZero() {
			return nil
		}
		return t.terminateStuck(ctx, failure, view.Failures)
	})
}

// failureCounts has how often each activity had failed when it was first seen.
type failureCounts map[[2]string]int

// persistent returns a failure that waiting will not mend. A workflow task is deterministic, so it fails for good.
func (first failureCounts) persistent(failures []entity.Failure) (entity.Failure, bool) {
	for _, failure := range failures {
		key := [2]string{failure.WorkflowID, failure.ActivityID}
		if _, seen := first[key]; !seen {
			first[key] = failure.Count
		}
		if failure.Activity == "" || failure.Count-first[key] >= triesAfterCancel {
			return failure, true
		}
	}
	return entity.Failure{}, false
}

// terminateStuck ends a cancelled run that cannot end by itself, once the servers that still work have stopped.
// The next run takes over from a terminated one. Cluster and Server workflows hold state, so they are left open.
func (t *target) terminateStuck(ctx context.Context, cause entity.Failure, failures []entity.Failure) error {
	if err := t.cancelServers(ctx); err != nil {
		return err
	}
	names, err := t.participants(ctx, t.active.Request)
	if err != nil {
		return err
	}
	servers, _, err := t.answeringServers(ctx, names, protocol.StatusFilter{EventsAfter: math.MaxInt32, Brief: true})
	if err != nil {
		return err
	}
	run := t.active.Progress
	for _, server := range servers {
		id := protocol.ServerID(t.state.Cluster, server.Name)
		failing := slices.ContainsFunc(failures, func(failure entity.Failure) bool { return failure.WorkflowID == id })
		if !failing && server.Job != nil && server.Job.Run.Nonce == run.Nonce && !server.Job.Done {
			return nil
		}
	}
	t.say("Run %d cannot end by itself, so it is terminated: %s", run.Number, cause)
	err = t.session.TerminateWorkflow(ctx, run.WorkflowID, "", "cancelled by "+whoAsks()+", and stuck: "+cause.String())
	if entity.IsNotFound(err) {
		return nil
	}
	return err
}

// cancelServers passes a cancel on to the servers, for a run that cannot. Other runs' servers ignore it.
func (t *target) cancelServers(ctx context.Context) error {
	names, err := t.participants(ctx, t.active.Request)
	if err != nil {
		return err
	}
	// Nothing follows a cancel, so it can outrank whatever the run has sent.
	control := protocol.Control{Seq: math.MaxInt32, Cancelled: true, By: whoAsks()}
	news := protocol.RunUpdate{Nonce: t.active.Progress.Nonce, Control: control}
	for _, name := range names {
		err := t.session.SignalWorkflow(ctx, protocol.ServerID(t.state.Cluster, name), "", protocol.RunUpdateSignal, news)
		if err != nil && !entity.IsNotFound(err) {
			return err
		}
	}
	return t.awaitServers(ctx)
}
