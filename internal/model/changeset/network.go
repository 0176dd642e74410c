package changeset

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

func (b *builder) network() {
	wanted, name := b.Desired.Hetzner.Network, b.cloudName(desired.NetworkName)
	// A network's name need not be unique, so someone else's is no obstacle.
	own := slices.DeleteFunc(slices.Clone(b.project.Networks), func(n inventory.Network) bool { return !b.owner.Owns(n.Labels) })
	actual := inventory.ByName(own, name)
	if actual == nil && len(own) > 0 {
		actual = &own[0]
	}
	if wanted == nil {
		b.leaveNetwork(actual)
		return
	}
	step := Step{Resource: cluster.Resource{Kind: inventory.KindNetwork, Name: name, Address: wanted.Range.String()}, Network: wanted, Zone: b.project.Zones[wanted.Location]}
	details := []string{wanted.Range.String(), "subnets: " + join(wanted.Subnets)}
	if actual != nil {
		step.ID, step.Zone = actual.ID, cmp.Or(actual.Zone, step.Zone)
		details = append(b.upkeep(actual.Resource, step), b.networkDifferences(wanted, actual)...)
	} else if _, free := claim(b, inventory.KindNetwork, b.project.Networks, name); !free || !b.checkLocation("the network", wanted.Location) {
		return
	}
	b.ensure(actual != nil, step, details, 0)
	b.listParts(wanted, cmp.Or(actual, &inventory.Network{}))
	b.joinNetwork(step, cmp.Or(actual, &inventory.Network{}))
}

func join(prefixes []netip.Prefix) string {
	var words []string
	for _, prefix := range prefixes {
		words = append(words, prefix.String())
	}
	return text.List(words)
}

// networkDifferences leaves subnets that others have added, such as a vSwitch's.
func (b *builder) networkDifferences(wanted *desired.HetznerNetwork, actual *inventory.Network) (details []string) {
	switch {
	case wanted.Range == actual.Range:
	case wanted.Range.Addr() == actual.Range.Addr() && wanted.Range.Bits() < actual.Range.Bits():
		details = append(details, fmt.Sprintf("extend from %s to %s", actual.Range, wanted.Range))
	default:
		b.refuse("the network is %s, and Hetzner can only extend it, not make it %s; put the old range back, or apply once without a network", actual.Range, wanted.Range)
	}
	var obsolete []netip.Prefix
	for _, subnet := range b.obsoleteSubnets(wanted, actual) {
		users := b.inSubnet(actual.ID, subnet)
		if len(users) > 0 {
			b.warn("subnet %s has left the spec, but stays while it holds %s", subnet, text.List(users))
		} else {
			obsolete, details = append(obsolete, subnet), append(details, "remove subnet "+subnet.String())
		}
	}
	if len(obsolete) > 0 {
		b.setup(Step{Verb: VerbDetach, Resource: reference(inventory.KindNetwork, actual.Resource), Network: &desired.HetznerNetwork{Subnets: obsolete}})
	}
	for _, subnet := range without(wanted.Subnets, actual.Subnets) {
		details = append(details, "add subnet "+subnet.String())
		if slices.ContainsFunc(without(actual.Subnets, obsolete), subnet.Overlaps) {
			b.refuse("subnet %s overlaps one that is in use; keep the old one, and add another beside it", subnet)
		}
	}
	return details
}

func (b *builder) obsoleteSubnets(wanted *desired.HetznerNetwork, actual *inventory.Network) []netip.Prefix {
	return slices.DeleteFunc(without(actual.Subnets, wanted.Subnets), func(subnet netip.Prefix) bool { return !b.made(inventory.KindSubnet, subnet) })
}

// made reports whether a subnet or a route is Slipway's. They have no labels, so the state lists them for as long as they exist.
func (b *builder) made(kind inventory.Kind, part netip.Prefix) bool {
	return slices.Contains(b.State.Resources, cluster.Resource{Kind: kind, Name: part.String()})
}

func (b *builder) listParts(wanted *desired.HetznerNetwork, actual *inventory.Network) {
	for _, subnet := range slices.Concat(wanted.Subnets, b.obsoleteSubnets(wanted, actual)) {
		b.out.Work.Resources.Put(cluster.Resource{Kind: inventory.KindSubnet, Name: subnet.String()})
	}
	everywhere := desired.Anywhere()[0]
	if wanted.NAT != "" || actual.DefaultRoute.IsValid() && b.made(inventory.KindRoute, everywhere) {
		b.out.Work.Resources.Put(cluster.Resource{Kind: inventory.KindRoute, Name: everywhere.String()})
	}
}

func (b *builder) inSubnet(network int64, subnet netip.Prefix) (names []string) {
	for _, server := range b.project.Servers {
		if subnet.Contains(server.AddressIn(network)) {
			names = append(names, server.Name)
		}
	}
	return names
}

// joinNetwork gives each server its place, and refuses more servers than fit. Those that leave do so last, so they still count.
func (b *builder) joinNetwork(network Step, actual *inventory.Network) {
	wanted, joining, total := network.Network, map[netip.Prefix]int{}, len(actual.Servers)
	for i, host := range b.wanted {
		orders, subnet, location := &b.orders[i], host.Hetzner.Subnet, host.Hetzner.Location
		orders.Network = network.Resource
		b.routeServer(i, host, actual)
		var address netip.Addr
		machine := b.machines[i]
		if machine != nil {
			address = machine.AddressIn(actual.ID)
		}
		if machine := b.stays(i); machine != nil {
			location = machine.Location
		}
		zone := b.project.Zones[location]
		if zone != network.Zone && zone != "" {
			b.refuse("%s is in %s, outside the network's zone %s; keep all servers in one zone", subject(host), location, network.Zone)
		}
		if orders.Create != nil {
			orders.Create.AttachNetworkLater = len(wanted.Subnets)+len(without(actual.Subnets, wanted.Subnets)) > 1
		}
		if !address.IsValid() {
			joining[subnet], total = joining[subnet]+1, total+1
		} else if !subnet.Contains(address) && orders.Create == nil {
			b.warn("%s: its address %s is outside subnet %s; only a new server can change that: slipway apply --replace %[1]s", host.Name, address, subnet)
		}
	}
	if total > desired.MaxServersPerNetwork && total > len(actual.Servers) {
		b.refuse("the network would hold %d servers, and is full at Hetzner's limit of %d; lower a count, or split the cluster", total, desired.MaxServersPerNetwork)
	}
	for _, subnet := range wanted.Subnets {
		// The first two addresses and the last are not for servers.
		room := 1<<(32-subnet.Bits()) - 3 - len(b.inSubnet(actual.ID, subnet))
		if joining[subnet] > max(room, 0) {
			b.refuse("subnet %s is full: it has room for %d more, and %d would join; choose a larger one", subnet, room, joining[subnet])
		}
	}
	b.routeNetwork(network, actual)
}

func (b *builder) routeServer(i int, host *desired.Host, actual *inventory.Network) {
	private := host.Hetzner.PrivateOnly
	machine := b.stays(i)
	if machine != nil {
		private = !machine.IsPublic()
	}
	wanted, orders := b.Desired.Hetzner.Network, &b.orders[i]
	switch {
	case wanted.NAT == host.Name:
		orders.NATRange, orders.CurrentDefaultRoute = wanted.Range.String(), actual.DefaultRoute.String()
	case wanted.NAT != "" && private:
		orders.Gateway, orders.NATServer = wanted.Gateway().String(), wanted.NAT
	}
}

// routeNetwork says what becomes of the default route. The NAT server sets it itself, once it has an address.
func (b *builder) routeNetwork(network Step, actual *inventory.Network) {
	change := Change{Action: Update, Kind: inventory.KindNetwork, Name: network.Name, ID: network.ID}
	nat := slices.Index(b.Desired.ServerNames(), network.Network.NAT)
	switch {
	case nat < 0 && b.made(inventory.KindRoute, desired.Anywhere()[0]) && actual.DefaultRoute.IsValid():
		change.Details = []string{"remove the default route"}
		b.setup(Step{Verb: VerbRoute, Resource: network.Resource})
	case nat < 0 || !b.Selected.Has(nat):
		return
	case b.stays(nat) == nil || !actual.DefaultRoute.IsValid() || b.stays(nat).AddressIn(actual.ID) != actual.DefaultRoute:
		change.Details = []string{"route to the internet through " + network.Network.NAT}
	default:
		return
	}
	last := &b.out.Changes
	if len(*last) > 0 && (*last)[len(*last)-1].Kind == inventory.KindNetwork {
		(*last)[len(*last)-1].Details = append((*last)[len(*last)-1].Details, change.Details...)
		return
	}
	b.change(change)
}

func (b *builder) leaveNetwork(actual *inventory.Network) {
	for i, host := range b.wanted {
		machine := b.stays(i)
		switch {
		case machine == nil || actual == nil || !machine.AddressIn(actual.ID).IsValid():
		case !machine.IsPublic():
			b.refuse("%s has no public address, so it cannot leave the network; keep hetzner.network, or use --replace %[1]s", host.Name)
		default:
			b.orders[i].LeaveNetworkID = actual.ID
		}
	}
}

// removeNetworks never deletes one that others are in, since Hetzner would throw them out.
func (b *builder) removeNetworks() {
	for _, network := range b.project.Networks {
		if !b.owner.Owns(network.Labels) || b.isWanted(inventory.KindNetwork, network.Resource) || !b.vacated(network.Servers, func(i int) bool { return b.orders[i].LeaveNetworkID == network.ID }) {
			continue
		}
		users := b.strangers(network.Servers)
		for _, id := range network.LoadBalancers {
			balancer := inventory.ByID(b.project.LoadBalancers, id)
			if balancer != nil && !b.owner.Owns(balancer.Labels) {
				users = append(users, fmt.Sprintf("load balancer %s (ID %d)", balancer.Name, id))
			}
		}
		if !b.blocked(inventory.KindNetwork, network.Resource, users) {
			b.remove(inventory.KindNetwork, network.Resource, 0, network.Range.String())
		}
	}
}
