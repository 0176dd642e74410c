package balancer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
)

// attachToNetwork first detaches the load balancer from any other network, since it can be in only one.
func (h *hetznerBackend) attachToNetwork(ctx context.Context) error {
	if h.want.network == nil {
		return errors.New("its targets are private, and the cluster's network is not in its project; " +
			"run slipway apply, or set instances.ip to public")
	}

	for _, attachment := range h.lb.PrivateNet {
		options := hcloud.LoadBalancerDetachFromNetworkOpts{Network: attachment.Network}
		action, _, err := h.api.LoadBalancer.DetachFromNetwork(ctx, h.lb, options)
		doing := fmt.Sprintf("detaching it from network %d", attachment.Network.ID)
		if err := h.api.AwaitWrite(ctx, doing, action, hetznerapi.IgnoreNotFound(err)); err != nil {
			return err
		}
	}

	options := hcloud.LoadBalancerAttachToNetworkOpts{Network: h.want.network, IPRange: h.memberSubnet()}
	action, _, err := h.api.LoadBalancer.AttachToNetwork(ctx, h.lb, options)
	mayBeFull := hcloud.IsError(err, hcloud.ErrorCodeNoSubnetAvailable, hcloud.ErrorCodeIPNotAvailable)
	if mayBeFull && options.IPRange != nil && len(h.want.network.Subnets) > 1 {
		options.IPRange = nil
		action, _, err = h.api.LoadBalancer.AttachToNetwork(ctx, h.lb, options)
	}
	return h.api.AwaitWrite(ctx, "attaching it to the network", action, err)
}

// memberSubnet returns the subnet of the first member that has an address in the network, or nil. Left to itself,
// Hetzner may choose a subnet that the spec is about to drop, and that could then not be removed.
func (h *hetznerBackend) memberSubnet() *net.IPNet {
	subnets := h.want.network.Subnets
	for _, member := range h.request.Members {
		ip := net.ParseIP(member.Address)
		i := slices.IndexFunc(subnets, func(subnet hcloud.NetworkSubnet) bool { return subnet.IPRange.Contains(ip) })
		if i >= 0 {
			return subnets[i].IPRange
		}
	}
	return nil
}
