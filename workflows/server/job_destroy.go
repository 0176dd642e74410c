package server

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// destroy deletes a server that Slipway made, or takes Slipway's files off an existing host.
func (j *job) destroy(ctx workflow.Context) error {
	return j.undoTakedown(ctx, j.remove(ctx))
}

func (j *job) remove(ctx workflow.Context) error {
	if err := j.awaitUnpaused(ctx); err != nil {
		return err
	}
	if j.isNode() {
		if err := j.takeTurn(ctx); err != nil {
			return err
		}
	}
	if err := j.vacate(ctx, true); err != nil {
		return err
	}
	m := &j.server.Machine
	switch {
	case m.ProviderID != 0 && m.ProviderID == j.Changes.GoneID:
		j.server.LogServerEvent(fmt.Sprintf("forgotten; server %d is not the cluster's, and stays", m.ProviderID), j.cause(ctx))
	case m.CloudName != "":
		if err := j.deleteMachine(ctx); err != nil {
			return err
		}
	case m.Dir != "":
		// A host that is gone for good must not keep its cluster alive.
		err := j.releaseHost(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			j.warn(m.Dir + " is still on the host; remove it by hand (" + failure.Message(err) + ")")
		}
		j.server.LogServerEvent("forgotten; the host and what its tasks installed stay", j.cause(ctx))
	}
	// A kubelet that was still running may have registered again.
	if j.NodeDrained {
		if err := j.deleteNode(ctx); err != nil {
			j.warn("its node may be left: " + failure.Message(err))
		}
	}
	j.forgetMachine()
	j.server.Removed = true
	return nil
}

// deleteMachine first lets a server write out its volumes, which outlive it.
func (j *job) deleteMachine(ctx workflow.Context) error {
	m := &j.server.Machine
	if len(m.Volumes) > 0 && m.ProviderID != 0 {
		err := j.shutDown(ctx, deleteShutdownTimeout)
		if failure.KindOf(err) == failure.NotReady {
			j.warn("it did not shut down, so its volumes may need a file system check")
		} else if err != nil {
			return err
		}
	}
	if _, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.WaitForCancelOptions("delete server "+m.CloudName), protocol.DeleteServer, j.cloudServer()); err != nil {
		m.ProviderState = protocol.ProviderUnknown
		return err
	}
	j.server.LogServerEvent("deleted "+m.CloudName, j.cause(ctx))
	return nil
}

func (j *job) releaseHost(ctx workflow.Context) error {
	if err := j.settle(ctx, protocol.StopAttempt); err != nil {
		return err
	}
	p := j.sshPatience()
	p.Timeout = min(p.Timeout, wf.BriefTimeout)
	if j.NodeDrained {
		if _, err := wf.ExecuteWithRetry(ctx, p, wf.Options("stop Kubernetes on "+j.server.Name), protocol.ResetNode, j.server.Target()); err != nil {
			j.warn("Kubernetes may still run on the host; run kubeadm reset there (" + failure.Message(err) + ")")
		}
	}
	contact := protocol.ConnectRequest{Target: j.server.Target(), UID: j.Run.Owner.UID}
	_, err := wf.ExecuteWithRetry(ctx, p, wf.Options("remove Slipway's files from "+j.server.Name), protocol.ReleaseHost, contact)
	return err
}
