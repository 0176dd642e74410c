package server

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// A cancelled activity may or may not have made its write. So what follows a cancel looks first, and only restores.

// undoTakedown follows a resize or a deletion that did not finish. It finds out how the machine stands, starts it
// again if this job has shut it down, and adds the outcome to the error.
func (j *job) undoTakedown(ctx workflow.Context, cause error) error {
	m := &j.server.Machine
	deletionRefused := j.Changes.ResizeTo == "" && m.StoppedBySlipway && failure.KindOf(cause) == failure.Permanent
	if cause == nil || j.Changes.StatusBefore == "" || j.Created || ctx.Err() == nil && !deletionRefused {
		return cause
	}
	var outcome string
	switch {
	case m.ProviderID == 0 && j.Changes.ReplaceID == 0:
		return cause
	case m.ProviderID == 0:
		outcome = "its old server has been deleted; apply again to get the new one"
	case m.StoppedBySlipway:
		outcome = j.restorePower(wf.Uncancellable(ctx))
	case m.ProviderState == protocol.ProviderUnknown:
		outcome = j.checkDeletion(wf.Uncancellable(ctx))
	default:
		return cause
	}
	j.server.LogServerEvent(outcome, j.cause(ctx))
	return failure.Permanent.Errorf("%s; %s", failure.Message(cause), outcome)
}

// restorePower returns what has become of a machine that Slipway may have shut down.
func (j *job) restorePower(ctx workflow.Context) string {
	m := &j.server.Machine
	seen, err := j.awaitPendingShutdown(ctx)
	switch {
	case err != nil:
		m.ProviderState = protocol.ProviderUnknown
		return m.CloudName + " may be off at Hetzner, and the next apply starts it: " + failure.Message(err)
	case seen.ShutdownPending:
		m.ProviderState = protocol.ProviderUnknown
		return m.CloudName + " has been asked to shut down and still runs; if it goes off later, the next apply starts it"
	}
	m.ProviderState = seen.State
	switch {
	case seen.State == protocol.ProviderAbsent:
		return m.CloudName + " had already been deleted"
	case seen.State == protocol.ProviderRunning:
		m.StoppedBySlipway = false
		return m.CloudName + " is running"
	// Its kubelet would register again, without the node's taints and labels.
	case j.NodeDrained && j.Changes.ResizeTo == "":
		return m.CloudName + " stays off at Hetzner, since it has left Kubernetes; run the command again to finish"
	// The job that takes over decides by its own plan.
	case j.dismissed || j.Changes.StatusBefore == string(protocol.ProviderOff):
		return m.CloudName + " is off at Hetzner, and the next apply starts it"
	}
	return j.startAgain(ctx)
}

// awaitPendingShutdown waits out a shutdown that Hetzner has accepted, which cannot be called back. It asks for none.
func (j *job) awaitPendingShutdown(ctx workflow.Context) (protocol.ServerObservation, error) {
	limit := min(deleteShutdownTimeout, j.Hetzner.RetryTimeout())
	if j.Changes.ResizeTo != "" {
		limit = min(shutdownTimeout, j.Hetzner.RetryTimeout())
	}
	// An outage of the API may be the very reason for the cancel.
	wait := j.cloudPatience()
	wait.Timeout = min(wait.Timeout, wf.BriefTimeout)
	ref := j.cloudServer()
	ref.NeedsFreshListing, ref.AfterShutdown = true, true
	began := workflow.Now(ctx)
	for {
		j.WaitingFor = "a shutdown that is under way, to start the server again"
		seen, err := wf.ExecuteWithRetry(ctx, wait, wf.Options("look at server "+ref.Name), protocol.ObserveServer, ref)
		if err != nil || !seen.ShutdownPending || workflow.Now(ctx).Sub(began) >= limit {
			return seen, err
		}
		if err := workflow.Sleep(ctx, time.Second); err != nil {
			return seen, err
		}
	}
}

func (j *job) startAgain(ctx workflow.Context) string {
	m := &j.server.Machine
	seen, err := j.powerOn(ctx)
	switch {
	case err != nil:
		return m.CloudName + " was off and could not be started, so the next apply starts it: " + failure.Message(err)
	case seen.State != protocol.ProviderRunning:
		return m.CloudName + " is off at Hetzner and did not start, so the next apply starts it: " + seen.ActionError
	}
	m.StoppedBySlipway = false
	return m.CloudName + " had been shut down, and has been started again"
}

// checkDeletion looks once, since there is nothing to restore that would be worth a wait.
func (j *job) checkDeletion(ctx workflow.Context) string {
	m, ref := &j.server.Machine, j.cloudServer()
	ref.NeedsFreshListing = true
	seen, err := wf.Execute(ctx, wf.Options("look at server "+ref.Name), protocol.ObserveServer, ref)
	if err != nil {
		return "how " + m.CloudName + " stands is unknown until the next sync: " + failure.Message(err)
	}
	m.ProviderState = seen.State
	if seen.State == protocol.ProviderAbsent {
		return m.CloudName + " had already been deleted"
	}
	return m.CloudName + " is " + string(seen.State) + " at Hetzner"
}

// claimStep gives an address or the default route to this server. Taking it from another may need two writes,
// and a cancel between them must not leave it with nobody.
func (j *job) claimStep(ctx workflow.Context, step changeset.Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := j.takeStep(ctx, step)
	if err == nil || ctx.Err() == nil || j.dismissed || !step.Reassigns {
		return err
	}
	if workflow.GetVersion(ctx, "cancel-finishes-move", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return err
	}
	step.ServerID, step.OnlyIfUnset = j.server.ProviderID, true
	wait := j.cloudPatience()
	wait.Timeout = min(wait.Timeout, wf.BriefTimeout)
	order := protocol.ApplyStepRequest{HetznerAccount: j.account(), Step: step}
	_, finishErr := wf.ExecuteWithRetry(wf.Uncancellable(ctx), wait, wf.Options("check the move of "+step.Name), protocol.ApplyStep, order)
	if finishErr != nil {
		return failure.Permanent.Errorf("%s; %s %s may be half moved, until the next apply: %s",
			failure.Message(err), step.Kind, step.Name, failure.Message(finishErr))
	}
	return err
}
