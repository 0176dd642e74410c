package machine

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// RestoreAfterInterruption handles the error of a resize, replacement or deletion that was cancelled, or of a
// deletion that Hetzner refused after the shutdown. It finds out what state the machine is in, starts it again if this
// job shut it down, and returns the error with that outcome added. Any other error is returned as it is.
//
// A cancelled activity may or may not have made its request. So this observes first, and its only write is a start.
//
// nodeDrained is true if the job has drained the machine's Kubernetes node.
func (m *Machine) RestoreAfterInterruption(ctx workflow.Context, cause error, nodeDrained bool) error {
	isCancelled := ctx.Err() != nil
	isDeletionRefused := !m.IsResizePlanned() && m.status.StoppedBySlipway && failure.KindOf(cause) == failure.Permanent
	if !isCancelled && !isDeletionRefused {
		return cause
	}
	if !m.hasRecordedPowerState() || m.IsNew() {
		return cause
	}

	var outcome string
	switch {
	case !m.HasID() && m.changes.ReplaceID == 0:
		return cause
	case !m.HasID():
		outcome = "its old server has been deleted; apply again to get the new one"
	case m.status.StoppedBySlipway:
		// Before a deletion, the drain is followed by the deletion of the node.
		hasLeftKubernetes := nodeDrained && !m.IsResizePlanned()
		outcome = m.restorePower(wf.Uncancellable(ctx), hasLeftKubernetes)
	case m.status.ProviderState == protocol.ProviderUnknown:
		outcome = m.checkDeletion(wf.Uncancellable(ctx))
	default:
		return cause
	}
	m.env.LogEvent(ctx, outcome)
	return failure.Permanent.Errorf("%s; %s", failure.Message(cause), outcome)
}

// hasRecordedPowerState reports whether the plan recorded the machine's power state from before the run.
//
// It is a replay guard, in place of wf.HasChange. Every plan for a resize or a deletion records that state now. The
// plans in older histories do not, and those must replay without the activities that restore the power.
func (m *Machine) hasRecordedPowerState() bool {
	return m.changes.StatusBefore != ""
}

// restorePower starts a machine that Slipway may have shut down, where that is safe, and describes the outcome.
func (m *Machine) restorePower(ctx workflow.Context, hasLeftKubernetes bool) string {
	name := m.status.HetznerName

	observed, err := m.awaitPendingShutdown(ctx)
	if err != nil {
		m.status.ProviderState = protocol.ProviderUnknown
		return name + " may be off at Hetzner, and the next apply starts it: " + failure.Message(err)
	}
	if observed.ShutdownPending {
		m.status.ProviderState = protocol.ProviderUnknown
		return name + " has been asked to shut down and still runs; if it goes off later, the next apply starts it"
	}

	m.status.ProviderState = observed.State
	switch {
	case observed.State == protocol.ProviderAbsent:
		return name + " had already been deleted"
	case observed.State == protocol.ProviderRunning:
		m.status.StoppedBySlipway = false
		return name + " is running"
	case hasLeftKubernetes:
		// If it were started, its kubelet would register a new node, without the old one's taints and labels.
		return name + " stays off at Hetzner, since it has left Kubernetes; run the command again to finish"
	case m.env.IsSuperseded() || m.wasOffBeforeRun():
		// A job that supersedes this one decides by its own plan whether the machine should run.
		return name + " is off at Hetzner, and the next apply starts it"
	default:
		return m.startAgain(ctx)
	}
}

// awaitPendingShutdown observes the machine until no shutdown is under way, or for as long as a shutdown may take.
// One that Hetzner has accepted cannot be called back.
func (m *Machine) awaitPendingShutdown(ctx workflow.Context) (protocol.ServerObservation, error) {
	timeout := shutdownTimeoutBeforeDelete
	if m.IsResizePlanned() {
		timeout = shutdownTimeout
	}
	timeout = min(timeout, m.api.retry.Timeout)

	// An outage of the API may be the very reason for the cancel.
	retry := jobenv.Briefly(m.api.retry)
	ref := m.ref()
	ref.NeedsFreshListing = true
	ref.AfterShutdown = true

	began := workflow.Now(ctx)
	for {
		*m.env.WaitingFor = "a shutdown that is under way, to start the server again"
		observed, err := wf.ExecuteWithRetry(ctx, retry, observeOptions(ref), protocol.ObserveServer, ref)
		if err != nil {
			return observed, err
		}
		if !observed.ShutdownPending || workflow.Now(ctx).Sub(began) >= timeout {
			return observed, nil
		}
		if err := workflow.Sleep(ctx, time.Second); err != nil {
			return observed, err
		}
	}
}

// startAgain starts the machine, and describes the outcome.
func (m *Machine) startAgain(ctx workflow.Context) string {
	name := m.status.HetznerName
	if err := m.powerOn(ctx); err != nil {
		return name + " was off and could not be started, so the next apply starts it: " + failure.Message(err)
	}
	if m.observed.State != protocol.ProviderRunning {
		return name + " is off at Hetzner and did not start, so the next apply starts it: " + m.observed.ActionError
	}
	m.status.StoppedBySlipway = false
	return name + " had been shut down, and has been started again"
}

// checkDeletion finds out whether an interrupted deletion took effect, and describes the outcome. It does not retry,
// since there is nothing to restore that would be worth a wait.
func (m *Machine) checkDeletion(ctx workflow.Context) string {
	ref := m.ref()
	ref.NeedsFreshListing = true
	observed, err := wf.Execute(ctx, observeOptions(ref), protocol.ObserveServer, ref)
	if err != nil {
		return "the state of " + ref.Name + " is unknown until the next sync: " + failure.Message(err)
	}

	m.status.ProviderState = observed.State
	if observed.State == protocol.ProviderAbsent {
		return ref.Name + " had already been deleted"
	}
	return ref.Name + " is " + string(observed.State) + " at Hetzner"
}
