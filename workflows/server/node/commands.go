package node

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// The methods in this file carry out slipway node commands. The operator has named the server, so it is an error if
// the server has no node.

// CordonByCommand sets an indefinite cordon.
func (n *Node) CordonByCommand(ctx workflow.Context) error {
	if err := n.setCordonOrFail(ctx, protocol.CordonRequest{}); err != nil {
		return err
	}
	n.env.LogEvent(ctx, "cordoned its node")
	return nil
}

// UncordonByCommand removes any cordon.
func (n *Node) UncordonByCommand(ctx workflow.Context) error {
	if err := n.setCordonOrFail(ctx, protocol.CordonRequest{Uncordon: true}); err != nil {
		return err
	}
	n.env.LogEvent(ctx, "uncordoned its node")
	return nil
}

// DrainByCommand evicts the node's pods. The cordon becomes indefinite only if that succeeds.
func (n *Node) DrainByCommand(ctx workflow.Context) error {
	if err := n.setCordonOrFail(ctx, protocol.CordonRequest{Temporary: true}); err != nil {
		return err
	}
	return n.DrainIndefinitely(ctx)
}

func (n *Node) setCordonOrFail(ctx workflow.Context, request protocol.CordonRequest) error {
	found, err := n.setCordon(ctx, request)
	if err != nil {
		return err
	}
	if !found {
		names := strings.Join(n.inputs.Names(), " or ")
		return failure.Permanent.Errorf("Kubernetes has no node called %s; see slipway node list", names)
	}
	return nil
}
