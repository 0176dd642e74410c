package hetzner

import (
	"context"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (p project) network(ctx context.Context, step changeset.Step) (*handle, error) {
	found, err := fetch(ctx, step, p.Network.GetByID, p.Network.GetByName, func() (*hcloud.Network, error) {
		options := hcloud.NetworkCreateOpts{Name: step.Name, IPRange: hetznerapi.IPNet(step.Network.Range), Labels: p.Owner.Labels(nil, nil, step.Labels)}
		for _, subnet := range step.Network.Subnets {
			options.Subnets = append(options.Subnets, cloudSubnet(subnet, step.Zone))
		}
		made, _, err := p.Network.Create(ctx, options)
		return made, err
	})
	if found == nil || err != nil {
		return nil, err
	}
	actual := hetznerapi.NetworkOf(found)
	return &handle{
		Resource: actual.Resource, address: actual.Range.String(),
		update: func(name string, labels map[string]string) error {
			return lastOf(p.Network.Update(ctx, found, hcloud.NetworkUpdateOpts{Name: name, Labels: labels}))
		},
		act: func() error {
			switch step.Verb {
			case changeset.VerbRoute:
				if step.OnlyIfUnset && actual.DefaultRoute.IsValid() {
					return nil
				}
				return p.route(ctx, found, actual.DefaultRoute, step.Gateway)
			case changeset.VerbDetach:
				return p.removeSubnets(ctx, found, actual, step.Network.Subnets)
			default:
				return p.extend(ctx, found, actual, step)
			}
		},
		remove: func() error {
			// Hetzner would not refuse, but throw the members out.
			if len(actual.LoadBalancers) > 0 {
				return failure.Permanent.Errorf("network %s is still used by load balancer %d; take that off it, and run this again", step.Name, actual.LoadBalancers[0])
			}
			if err := p.vacant(ctx, step, actual.Servers); err != nil {
				return err
			}
			return errorOf(p.Network.Delete(ctx, found))
		},
	}, nil
}

func cloudSubnet(subnet netip.Prefix, zone string) hcloud.NetworkSubnet {
	return hcloud.NetworkSubnet{Type: hcloud.NetworkSubnetTypeCloud, IPRange: hetznerapi.IPNet(subnet), NetworkZone: hcloud.NetworkZone(zone)}
}

func (p project) extend(ctx context.Context, network *hcloud.Network, actual inventory.Network, step changeset.Step) (err error) {
	wanted := step.Network.Range
	if wanted != actual.Range {
		err = p.finish(ctx)(p.Network.ChangeIPRange(ctx, network, hcloud.NetworkChangeIPRangeOpts{IPRange: hetznerapi.IPNet(wanted)}))
	}
	for _, subnet := range step.Network.Subnets {
		if err == nil && !slices.Contains(actual.Subnets, subnet) {
			err = p.finish(ctx)(p.Network.AddSubnet(ctx, network, hcloud.NetworkAddSubnetOpts{Subnet: cloudSubnet(subnet, step.Zone)}))
		}
	}
	return err
}

func (p project) removeSubnets(ctx context.Context, network *hcloud.Network, actual inventory.Network, subnets []netip.Prefix) (err error) {
	for _, subnet := range subnets {
		if err == nil && slices.Contains(actual.Subnets, subnet) {
			err = p.finish(ctx)(p.Network.DeleteSubnet(ctx, network, hcloud.NetworkDeleteSubnetOpts{Subnet: cloudSubnet(subnet, actual.Zone)}))
		}
	}
	return err
}

// route touches only the default route. The others belong to the cluster's cloud controller.
func (p project) route(ctx context.Context, network *hcloud.Network, actual, wanted netip.Addr) (err error) {
	through := func(gateway netip.Addr) hcloud.NetworkRoute {
		return hcloud.NetworkRoute{Destination: hetznerapi.IPNet(desired.Anywhere()[0]), Gateway: gateway.AsSlice()}
	}
	if actual != wanted && actual.IsValid() {
		err = p.finish(ctx)(p.Network.DeleteRoute(ctx, network, hcloud.NetworkDeleteRouteOpts{Route: through(actual)}))
	}
	if err == nil && actual != wanted && wanted.IsValid() {
		err = p.finish(ctx)(p.Network.AddRoute(ctx, network, hcloud.NetworkAddRouteOpts{Route: through(wanted)}))
	}
	return err
}

// moveServer puts a server into a subnet or, given none, takes it out of the network.
func (a *activities) moveServer(ctx context.Context, move protocol.ServerNetworkRequest) (protocol.None, error) {
	api, server, err := a.openOwn(ctx, move.HetznerServerRef)
	if err != nil {
		return protocol.None{}, err
	}
	network := &hcloud.Network{ID: move.NetworkID}
	inside := server.PrivateNetFor(network) != nil
	switch {
	case !inside && move.Subnet.IsValid():
		err = api.finish(ctx)(api.Server.AttachToNetwork(ctx, server, hcloud.ServerAttachToNetworkOpts{Network: network, IPRange: hetznerapi.IPNet(move.Subnet)}))
	case inside && !move.Subnet.IsValid():
		err = api.finish(ctx)(api.Server.DetachFromNetwork(ctx, server, hcloud.ServerDetachFromNetworkOpts{Network: network}))
	}
	return protocol.None{}, hetznerapi.Classify("changing the network of "+move.Name, err)
}
