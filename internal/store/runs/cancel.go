package runs

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/internal/store/watch"
)

// maxFailuresAfterCancel is how many more times an activity may fail before a cancelled run is terminated. Temporal
// retries an activity every five seconds.
const maxFailuresAfterCancel = 6

// Cancel cancels the run, follows it to its end, and returns the last view of it. A run that cannot end by itself is
// terminated.
//
// A cancelled run still needs a worker, to kill its scripts. That worker would also execute any change that is queued,
// such as a server's deletion. So Cancel starts it only after every server has withdrawn what it had queued.
func (c Controller) Cancel(ctx context.Context) (watch.View, error) {
	if err := c.requestCancel(ctx); err != nil {
		return watch.View{}, err
	}
	run := c.Cluster.Active
	run.Control.Cancelled = true

	tracker := failureTracker{}
	return follow(ctx, c.Cluster, c.Operator, run.Request, run.WorkflowID, func(view watch.View) error {
		cause, isStuck := tracker.findPersistent(view.Failures)
		if !isStuck || !view.Run.EndedAt.IsZero() {
			return nil
		}
		return c.terminateOnceServersStop(ctx, cause, view.Failures)
	})
}

// requestCancel returns once the run's servers have handled the cancellation, or the run has ended.
func (c Controller) requestCancel(ctx context.Context) error {
	workflowID := c.Cluster.Active.WorkflowID
	command := protocol.Command{RequestedBy: c.Operator.Actor()}

	// Unlike the other commands, a cancel is signalled first. It must hold even if no worker is there to accept an
	// update, and this command is then killed. The signal records who asked. Only Temporal's own request lets the
	// workflow close with the status Canceled.
	err := c.Cluster.client.SignalWorkflow(ctx, workflowID, "", protocol.CancelSignal, command)
	if err == nil {
		err = c.Cluster.client.CancelWorkflow(ctx, workflowID, "")
	}
	if entity.IsNotFound(err) {
		// The run has just ended by itself.
		return nil
	}
	if err != nil {
		return err
	}

	// The update repeats the command, only for its answer.
	err = c.update(ctx, protocol.CancelUpdate, command)
	_, isRefused := errors.AsType[refusedError](err)
	_, isStuck := errors.AsType[stuckError](err)
	switch {
	case isRefused:
		// A run refuses a cancel only if it has ended.
		return nil
	case isStuck, errors.Is(err, errOlderWorker):
		return c.cancelServersDirectly(ctx)
	}
	return err
}

// cancelServersDirectly passes the cancellation on in place of a run that cannot, or cannot confirm that it has, and
// waits until the servers have handled it.
// The signal carries the run's nonce, so a server that works for another run ignores it.
func (c Controller) cancelServersDirectly(ctx context.Context) error {
	run := c.Cluster.Active
	names, err := c.Cluster.participants(ctx, run.Request)
	if err != nil {
		return err
	}

	// No command can follow a cancel, so this one may outrank whatever the run has sent or will send.
	control := protocol.Control{Seq: math.MaxInt32, Cancelled: true, By: c.Operator.Actor()}
	update := protocol.RunUpdate{Nonce: run.Nonce, Control: control}
	for _, name := range names {
		serverID := protocol.ServerID(c.Cluster.Name(), name)
		err := c.Cluster.client.SignalWorkflow(ctx, serverID, "", protocol.RunUpdateSignal, update)
		if err != nil && !entity.IsNotFound(err) {
			return err
		}
	}

	// A workflow answers a query only after the signals that came before it. One that keeps failing starts nothing, and
	// is skipped.
	smallestAnswer := protocol.StatusFilter{EventsAfter: math.MaxInt32, Terse: true}
	_, _, err = c.Cluster.QueryServers(ctx, names, smallestAnswer)
	return err
}

// terminateOnceServersStop terminates a cancelled run that cannot end by itself. While a healthy server is still
// killing its scripts it does nothing, and is called again with the next view.
//
// The next run recovers from a terminated one. Cluster and Server workflows hold state, and are never terminated.
func (c Controller) terminateOnceServersStop(ctx context.Context, cause entity.Failure, all []entity.Failure) error {
	if err := c.cancelServersDirectly(ctx); err != nil {
		return err
	}
	isAnyWorking, err := c.isAnyHealthyServerWorking(ctx, all)
	if err != nil || isAnyWorking {
		return err
	}

	run := c.Cluster.Active
	c.Operator.Say("Run %d cannot end by itself, so it is terminated: %s", run.Number, cause)
	reason := "cancelled by " + c.Operator.Actor() + ", and stuck: " + cause.String()
	err = c.Cluster.client.TerminateWorkflow(ctx, run.WorkflowID, "", reason)
	if entity.IsNotFound(err) {
		return nil
	}
	return err
}

// isAnyHealthyServerWorking reports whether a server that has no failure has yet to finish its job for the run.
func (c Controller) isAnyHealthyServerWorking(ctx context.Context, failures []entity.Failure) (bool, error) {
	run := c.Cluster.Active
	names, err := c.Cluster.participants(ctx, run.Request)
	if err != nil {
		return false, err
	}
	servers, _, err := c.Cluster.QueryServers(ctx, names, protocol.StatusFilter{EventsAfter: math.MaxInt32, Brief: true})
	if err != nil {
		return false, err
	}

	for _, server := range servers {
		serverID := protocol.ServerID(c.Cluster.Name(), server.Name)
		isFailing := slices.ContainsFunc(failures, func(f entity.Failure) bool { return f.WorkflowID == serverID })
		isWorking := server.Job != nil && server.Job.Run.Nonce == run.Nonce && !server.Job.Done
		if isWorking && !isFailing {
			return true, nil
		}
	}
	return false, nil
}

// failureTracker has, for each failing activity, how often it had failed when it was first seen after the cancel.
type failureTracker map[activityKey]int

type activityKey struct{ workflowID, activityID string }

// findPersistent returns a failure that waiting will not fix. A workflow task is deterministic, so its failure is
// always persistent. An activity gets some more attempts, since the cancellation may yet end it.
func (t failureTracker) findPersistent(failures []entity.Failure) (entity.Failure, bool) {
	for _, failure := range failures {
		key := activityKey{workflowID: failure.WorkflowID, activityID: failure.ActivityID}
		if _, seen := t[key]; !seen {
			t[key] = failure.Count
		}

		isWorkflowTask := failure.Activity == ""
		if isWorkflowTask || failure.Count-t[key] >= maxFailuresAfterCancel {
			return failure, true
		}
	}
	return entity.Failure{}, false
}
