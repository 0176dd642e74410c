package host

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// AwaitGateways waits until the run has set up the cluster's own servers that this one depends on for its
// connections: its bastion and its NAT server. It takes the bastion's address and host key from that server's state.
func (h *Host) AwaitGateways(ctx workflow.Context) error {
	bastion := h.env.Host.SSH.Bastion
	if bastion != nil && bastion.Server != "" {
		pin, err := h.awaitGateway(ctx, bastion.Server)
		if err != nil {
			return err
		}
		h.status.Bastion = pin
	}

	if h.natServer == "" {
		return nil
	}
	_, err := h.awaitGateway(ctx, h.natServer)
	return err
}

// RefreshBastion keeps a server that is excluded from an apply reachable, in case that apply replaces its bastion.
// It never fails: if the bastion does not come up, the old pin is the best there is.
func (h *Host) RefreshBastion(ctx workflow.Context) error {
	if h.HasBeenReached() && h.env.IsApply() {
		_ = h.AwaitGateways(ctx)
	}
	return nil
}

// awaitGateway needs no timeout of its own, because every wait in the gateway's job has one.
func (h *Host) awaitGateway(ctx workflow.Context, name string) (protocol.BastionPin, error) {
	*h.env.WaitingFor = name + ", its bastion or NAT server"
	defer func() { *h.env.WaitingFor = "" }()

	query := protocol.GatewayQuery{
		Cluster: h.env.Cluster,
		Server:  name,
		Nonce:   h.env.Run.Nonce,
	}
	for {
		pin, err := wf.Execute(ctx, wf.Options("wait for "+name), protocol.AwaitGateway, query)
		if failure.KindOf(err) != failure.NotReady {
			return pin, err
		}
	}
}
