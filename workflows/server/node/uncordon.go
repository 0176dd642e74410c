package node

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// NeedsUncordon reports whether the node has a temporary cordon that is this job's to remove. An apply also removes
// one that an earlier job left behind when it failed.
func (n *Node) NeedsUncordon() bool {
	isLeftOver := n.status.Cordoned && n.env.IsApply()
	return (n.progress.NodeDrained || isLeftOver) && n.IsExpected()
}

// ForgetDrainIfNotFound is for a server that was drained because the operator named it, and turned out to have no
// node. The job then has no node to wait for or to uncordon.
func (n *Node) ForgetDrainIfNotFound(workflow.Context) error {
	if !n.status.Cordoned {
		n.progress.NodeDrained = false
	}
	return nil
}

// AwaitReady waits until the node is ready and, on a control plane, its etcd member is healthy.
func (n *Node) AwaitReady(ctx workflow.Context) error {
	return wf.PollUntilReady(ctx, n.env.WaitingFor, func() (wf.PollResult, error) {
		reason, err := n.whyNotReady(ctx)
		if err != nil || reason == "" {
			return wf.PollResult{}, err
		}
		return wf.PollResult{
			WaitingFor: "its node to be ready: " + reason,
			Timeout:    time.Duration(n.env.Run.DrainSettings.ReadyTimeout),
		}, nil
	})
}

// whyNotReady returns an empty string if the node is ready.
func (n *Node) whyNotReady(ctx workflow.Context) (string, error) {
	request := protocol.CheckNodeRequest{
		NodeRef: n.ref(),
		Version: n.status.NodeVersion,
		BootID:  n.inputs.BootID(),
	}
	options := wf.Options("check node " + n.name())
	reason, err := wf.ExecuteWithRetry(ctx, n.apiRetryPolicy(), options, protocol.CheckNode, request)
	if err != nil {
		return "", err
	}
	if reason != "" || !n.env.Host.IsControlPlane() {
		return reason, nil
	}

	members, err := n.listEtcdMembers(ctx)
	if err != nil {
		return "", err
	}
	member := members.Find(n.name())
	if member == nil || !member.IsHealthyVoter() {
		return "its etcd is not a healthy member", nil
	}
	return "", nil
}

// Uncordon removes the temporary cordon, so that pods are scheduled on the node again.
func (n *Node) Uncordon(ctx workflow.Context) error {
	if err := n.removeTemporaryCordon(ctx); err != nil {
		return err
	}
	n.progress.NodeDrained = false
	n.env.LogEvent(ctx, "its node is ready again")
	return nil
}
