package node

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// Reset runs kubeadm reset on an existing host whose node the job has removed. A failure is only a warning.
func (n *Node) Reset(ctx workflow.Context, target sshtarget.Target, retry wf.RetryPolicy) {
	if !n.IsDrained() {
		return
	}

	options := wf.Options("stop Kubernetes on " + n.env.Server)
	if _, err := wf.ExecuteWithRetry(ctx, retry, options, protocol.ResetNode, target); err != nil {
		n.env.Warn("Kubernetes may still run on the host; run kubeadm reset there (" + failure.Message(err) + ")")
	}
}

// DeleteAgain deletes the Node object of a removed node once more, after its kubelet has gone. A kubelet that was
// still running after the first deletion may have registered again. A failure is only a warning.
func (n *Node) DeleteAgain(ctx workflow.Context) error {
	if !n.IsDrained() {
		return nil
	}
	if err := n.delete(ctx); err != nil {
		n.env.Warn("its node may still be listed in Kubernetes: " + failure.Message(err))
	}
	return nil
}

func (n *Node) delete(ctx workflow.Context) error {
	options := wf.Options("delete node " + n.name())
	_, err := wf.ExecuteWithRetry(ctx, n.apiRetryPolicy(), options, protocol.DeleteNode, n.ref())
	return err
}
