package hetzner

import (
	"context"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol/failure"
)

type network struct {
	inventory.Network
	api project
	raw *hcloud.Network
}

func (p project) networkFor(ctx context.Context, step changeset.Step) (resource, error) {
	raw, err := getOrCreate(ctx, step, p.Network.GetByID, p.Network.GetByName, p.createNetwork)
	if err != nil || raw == nil {
		return nil, err
	}
	return network{Network: hetznerapi.NetworkOf(raw), api: p, raw: raw}, nil
}

func (p project) createNetwork(ctx context.Context, step changeset.Step) (*hcloud.Network, error) {
	options := hcloud.NetworkCreateOpts{
		Name:    step.Name,
		IPRange: hetznerapi.IPNet(step.Network.Range),
		Labels:  p.newLabels(step.Labels),
	}
	for _, subnet := range step.Network.Subnets {
		options.Subnets = append(options.Subnets, hcloudSubnet(subnet, step.Zone))
	}
	created, _, err := p.Network.Create(ctx, options)
	return created, err
}

func (n network) address() string { return n.Range.String() }

func (n network) setMetadata(ctx context.Context, name string, labels map[string]string) error {
	_, _, err := n.api.Network.Update(ctx, n.raw, hcloud.NetworkUpdateOpts{Name: name, Labels: labels})
	return err
}

func (n network) reconcile(ctx context.Context, step changeset.Step) error {
	switch step.Verb {
	case changeset.VerbRoute:
		if step.OnlyIfUnset && n.DefaultRoute.IsValid() {
			return nil
		}
		return n.setDefaultRoute(ctx, step.Gateway)
	case changeset.VerbDetach:
		return n.deleteSubnets(ctx, step.Network.Subnets)
	default:
		// A new subnet may only fit into the new range.
		if err := n.ensureRange(ctx, step.Network.Range); err != nil {
			return err
		}
		return n.addSubnets(ctx, step.Network.Subnets, step.Zone)
	}
}

func (n network) ensureRange(ctx context.Context, wanted netip.Prefix) error {
	if wanted == n.Range {
		return nil
	}
	options := hcloud.NetworkChangeIPRangeOpts{IPRange: hetznerapi.IPNet(wanted)}
	action, _, err := n.api.Network.ChangeIPRange(ctx, n.raw, options)
	return n.api.awaitAction(ctx, action, err)
}

func (n network) addSubnets(ctx context.Context, subnets []netip.Prefix, zone string) error {
	for _, subnet := range subnets {
		if slices.Contains(n.Subnets, subnet) {
			continue
		}
		options := hcloud.NetworkAddSubnetOpts{Subnet: hcloudSubnet(subnet, zone)}
		action, _, err := n.api.Network.AddSubnet(ctx, n.raw, options)
		if err := n.api.awaitAction(ctx, action, err); err != nil {
			return err
		}
	}
	return nil
}

func (n network) deleteSubnets(ctx context.Context, subnets []netip.Prefix) error {
	for _, subnet := range subnets {
		if !slices.Contains(n.Subnets, subnet) {
			continue
		}
		options := hcloud.NetworkDeleteSubnetOpts{Subnet: hcloudSubnet(subnet, n.Zone)}
		action, _, err := n.api.Network.DeleteSubnet(ctx, n.raw, options)
		if err := n.api.awaitAction(ctx, action, hetznerapi.IgnoreNotFound(err)); err != nil {
			return err
		}
	}
	return nil
}

// setDefaultRoute removes the default route if the gateway is the zero value. It leaves all other routes alone, since
// those belong to the cloud controller inside the cluster.
func (n network) setDefaultRoute(ctx context.Context, gateway netip.Addr) error {
	if gateway == n.DefaultRoute {
		return nil
	}

	if n.DefaultRoute.IsValid() {
		options := hcloud.NetworkDeleteRouteOpts{Route: hcloudDefaultRoute(n.DefaultRoute)}
		action, _, err := n.api.Network.DeleteRoute(ctx, n.raw, options)
		if err := n.api.awaitAction(ctx, action, hetznerapi.IgnoreNotFound(err)); err != nil {
			return err
		}
	}
	if !gateway.IsValid() {
		return nil
	}

	options := hcloud.NetworkAddRouteOpts{Route: hcloudDefaultRoute(gateway)}
	action, _, err := n.api.Network.AddRoute(ctx, n.raw, options)
	return n.api.awaitAction(ctx, action, err)
}

// delete refuses while the network has members that exist. Hetzner would not refuse, but detach them.
func (n network) delete(ctx context.Context, step changeset.Step) error {
	for _, id := range n.LoadBalancers {
		balancer, _, err := n.api.LoadBalancer.GetByID(ctx, id)
		if err != nil {
			return err
		}
		if balancer != nil {
			return failure.Permanent.Errorf("%s is still used by load balancer %d; detach that, and run this again",
				titleOf(step), id)
		}
	}
	if err := n.api.checkUnused(ctx, step, n.Servers...); err != nil {
		return err
	}
	_, err := n.api.Network.Delete(ctx, n.raw)
	return err
}

func hcloudSubnet(subnet netip.Prefix, zone string) hcloud.NetworkSubnet {
	return hcloud.NetworkSubnet{
		Type:        hcloud.NetworkSubnetTypeCloud,
		IPRange:     hetznerapi.IPNet(subnet),
		NetworkZone: hcloud.NetworkZone(zone),
	}
}

func hcloudDefaultRoute(gateway netip.Addr) hcloud.NetworkRoute {
	return hcloud.NetworkRoute{Destination: hetznerapi.IPNet(inventory.AllIPv4()), Gateway: gateway.AsSlice()}
}
