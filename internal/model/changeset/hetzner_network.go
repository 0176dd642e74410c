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

// networkPlanner plans the cluster's one private network: its range, its subnets, its members and its default route.
type networkPlanner struct {
	want *desired.HetznerNetwork
	// actual is the zero value if the network does not exist yet.
	actual inventory.Network
	// step ensures the network. It has the network's name, ID and zone.
	step Step
	// recorded are the resources in the state. Subnets and routes have no labels, so only this list shows which of
	// them are Slipway's.
	recorded cluster.Resources
	project  hetznerProject
	out      *draft
}

// planNetwork plans the network, or has the servers leave it if the spec has none.
func planNetwork(
	want *desired.HetznerNetwork, recorded cluster.Resources, project hetznerProject, servers roster, out *draft,
) {
	name := project.fullName(desired.NetworkName)
	actual := findOwnNetwork(name, project)
	if want == nil {
		if actual != nil {
			planLeavingNetwork(actual.ID, servers, out)
		}
		return
	}

	p := networkPlanner{want: want, recorded: recorded, project: project, out: out}
	p.step = Step{
		Resource: cluster.Resource{Kind: inventory.KindNetwork, Name: name, Address: want.Range.String()},
		Network:  want,
		Zone:     project.Zones[want.Location],
	}
	if actual != nil {
		p.update(*actual)
	} else if err := p.create(); err != nil {
		out.refuseWith(err)
		return
	}

	p.retainSubnetsAndRoute()
	for _, s := range servers.wantedAtHetzner() {
		p.attach(s)
	}
	p.checkCapacity(servers)
	p.planDefaultRoute(servers)
}

// findOwnNetwork also finds a network that someone has renamed. The names of networks need not be unique, so it looks
// only among the cluster's own.
func findOwnNetwork(name string, project hetznerProject) *inventory.Network {
	var own []inventory.Network
	for _, network := range project.Networks {
		if project.owns(network.Resource) {
			own = append(own, network)
		}
	}
	if len(own) == 0 {
		return nil
	}
	return cmp.Or(inventory.ByName(own, name), &own[0])
}

func (p *networkPlanner) create() error {
	if _, err := findOwned(p.project, inventory.KindNetwork, p.project.Networks, p.step.Name); err != nil {
		return err
	}
	if err := p.project.checkLocation("the network", p.want.Location); err != nil {
		return err
	}
	p.out.createResource(p.step, []string{p.want.Range.String(), "subnets: " + listPrefixes(p.want.Subnets)}, 0)
	return nil
}

func (p *networkPlanner) update(actual inventory.Network) {
	p.actual = actual
	p.step.ID = actual.ID
	p.step.Zone = cmp.Or(actual.Zone, p.step.Zone)

	details := p.project.metadataDifferences(actual.Resource, p.step)
	details = append(details, p.planRange()...)
	details = append(details, p.planSubnets()...)
	p.out.updateResource(p.step, details)
}

// planRange returns the details of the change to the range.
func (p *networkPlanner) planRange() []string {
	from := p.actual.Range
	to := p.want.Range
	if from == to {
		return nil
	}
	if to.Addr() == from.Addr() && to.Bits() < from.Bits() {
		return []string{fmt.Sprintf("extend from %s to %s", from, to)}
	}
	p.out.refuse("the network is %s, and Hetzner can only extend it, not make it %s; "+
		"put the old range back, or apply once without a network", from, to)
	return nil
}

// planSubnets returns the details of the changes to the subnets. Those that others have added, such as a vSwitch's,
// stay. Subnets are removed before others are added, so that a new one can take the addresses of an old one.
func (p *networkPlanner) planSubnets() []string {
	var details []string
	var removed []netip.Prefix
	for _, subnet := range p.droppedSubnets() {
		members := p.membersOf(subnet)
		if len(members) > 0 {
			p.out.warn("subnet %s has left the spec, but stays while it holds %s", subnet, text.List(members))
			continue
		}
		removed = append(removed, subnet)
		details = append(details, "remove subnet "+subnet.String())
	}
	if len(removed) > 0 {
		p.out.addSetup(Step{
			Verb:     VerbDetach,
			Resource: referenceTo(inventory.KindNetwork, p.actual.Resource),
			Network:  &desired.HetznerNetwork{Subnets: removed},
		})
	}

	remaining := without(p.actual.Subnets, removed)
	for _, subnet := range without(p.want.Subnets, p.actual.Subnets) {
		details = append(details, "add subnet "+subnet.String())
		if slices.ContainsFunc(remaining, subnet.Overlaps) {
			p.out.refuse("subnet %s overlaps one that is in use; keep the old one, and add another beside it", subnet)
		}
	}
	return details
}

// droppedSubnets returns the subnets that Slipway has created, and that have left the spec.
func (p *networkPlanner) droppedSubnets() []netip.Prefix {
	var dropped []netip.Prefix
	for _, subnet := range without(p.actual.Subnets, p.want.Subnets) {
		if slices.Contains(p.recorded, subnetReference(subnet)) {
			dropped = append(dropped, subnet)
		}
	}
	return dropped
}

// hasOwnDefaultRoute reports whether the network has a default route that Slipway has created.
func (p *networkPlanner) hasOwnDefaultRoute() bool {
	return p.actual.DefaultRoute.IsValid() && slices.Contains(p.recorded, defaultRouteReference())
}

// retainSubnetsAndRoute keeps Slipway's subnets and route in the state for as long as they exist, also those that this
// run is to remove. If the run fails before that, the next one still knows that they are Slipway's.
func (p *networkPlanner) retainSubnetsAndRoute() {
	for _, subnet := range slices.Concat(p.want.Subnets, p.droppedSubnets()) {
		p.out.retain(subnetReference(subnet))
	}
	if p.want.NAT != "" || p.hasOwnDefaultRoute() {
		p.out.retain(defaultRouteReference())
	}
}

// attach gives a server its network and its part in the NAT.
func (p *networkPlanner) attach(s *server) {
	s.work.Network = p.step.Resource
	s.work.NetworkRange = p.want.Range.String()

	// A server that stays keeps its location and its public address, whatever the spec says.
	location := s.want.Hetzner.Location
	isPrivate := s.want.Hetzner.PrivateOnly
	if s.remaining() != nil {
		location = s.live.Location
		isPrivate = !s.live.IsPublic()
	}

	if p.want.NAT == s.Name {
		s.work.NATRange = p.want.Range.String()
		s.work.CurrentDefaultRoute = p.actual.DefaultRoute.String()
	} else if p.want.NAT != "" && isPrivate {
		s.work.Gateway = p.want.Gateway().String()
		s.work.NATServer = p.want.NAT
	}

	zone := p.project.Zones[location]
	if zone != "" && zone != p.step.Zone {
		p.out.refuse("%s is in %s, outside the network's zone %s; keep all servers in one zone",
			s.subject(), location, p.step.Zone)
	}

	if s.work.Create != nil {
		subnetCount := len(p.want.Subnets) + len(without(p.actual.Subnets, p.want.Subnets))
		s.work.Create.AttachNetworkLater = isPrivate || subnetCount > 1
		return
	}
	address := p.addressOf(s)
	subnet := s.want.Hetzner.Subnet
	if address.IsValid() && !subnet.Contains(address) {
		p.out.warn("%s: its address %s is outside subnet %s; only a new server can change that: "+
			"slipway apply --replace %[1]s", s.Name, address, subnet)
	}
}

// checkCapacity refuses more servers than fit. Servers that this run removes go last, so they still count.
func (p *networkPlanner) checkCapacity(servers roster) {
	joining := map[netip.Prefix]int{}
	total := len(p.actual.Servers)
	for _, s := range servers.wantedAtHetzner() {
		if !p.addressOf(s).IsValid() {
			joining[s.want.Hetzner.Subnet]++
			total++
		}
	}

	if len(joining) > 0 && total > desired.MaxServersPerNetwork {
		p.out.refuse("the network would hold %d servers, and is full at Hetzner's limit of %d; "+
			"lower a count, or split the cluster", total, desired.MaxServersPerNetwork)
	}

	// The first two addresses of a subnet and the last one are not for servers.
	const reservedAddresses = 3
	for _, subnet := range p.want.Subnets {
		size := 1 << (32 - subnet.Bits())
		room := size - reservedAddresses - len(p.membersOf(subnet))
		if joining[subnet] > max(room, 0) {
			p.out.refuse("subnet %s is full: it has room for %d more, and %d would join; choose a larger one",
				subnet, room, joining[subnet])
		}
	}
}

// planDefaultRoute has a step only for removing the route. The NAT server's workflow sets it, since the server has no
// address until it exists.
func (p *networkPlanner) planDefaultRoute(servers roster) {
	nat := servers.wantedByName(p.want.NAT)
	if nat == nil {
		if p.hasOwnDefaultRoute() {
			p.out.addSetup(Step{Verb: VerbRoute, Resource: p.step.Resource})
			p.addDetail("remove the default route")
		}
		return
	}

	route := p.actual.DefaultRoute
	isRouted := nat.remaining() != nil && route.IsValid() && p.addressOf(nat) == route
	if nat.isSelected && !isRouted {
		p.addDetail("route to the internet through " + nat.Name)
	}
}

// addDetail extends the change to the network, or adds one if there is none yet.
func (p *networkPlanner) addDetail(detail string) {
	last := len(p.out.Changes) - 1
	if last >= 0 && p.out.Changes[last].Kind == inventory.KindNetwork {
		p.out.Changes[last].Details = append(p.out.Changes[last].Details, detail)
		return
	}
	p.out.addChange(updateOf(p.step.Resource, detail))
}

// addressOf returns a server's present address in the network. It is not valid if the server has none.
func (p *networkPlanner) addressOf(s *server) netip.Addr {
	if s.live == nil {
		return netip.Addr{}
	}
	return s.live.AddressIn(p.actual.ID)
}

// membersOf names all servers and load balancers that have an address in a subnet, whoever owns them.
func (p *networkPlanner) membersOf(subnet netip.Prefix) []string {
	var names []string
	for _, live := range p.project.Servers {
		if subnet.Contains(live.AddressIn(p.actual.ID)) {
			names = append(names, live.Name)
		}
	}
	for _, balancer := range p.project.LoadBalancers {
		if subnet.Contains(balancer.AddressIn(p.actual.ID)) {
			names = append(names, "load balancer "+balancer.Name)
		}
	}
	return names
}

// planLeavingNetwork detaches the servers from a network that has left the spec. The cleanup then deletes it.
func planLeavingNetwork(networkID int64, servers roster, out *draft) {
	for _, s := range servers.wantedAtHetzner() {
		live := s.remaining()
		if live == nil || !live.AddressIn(networkID).IsValid() {
			continue
		}
		if !live.IsPublic() {
			out.refuse("%s has no public address, so it cannot leave the network; "+
				"keep hetzner.network, or use --replace %[1]s", s.Name)
			continue
		}
		s.work.LeaveNetworkID = networkID
	}
}

// joinsNetwork reports whether a live server is to be attached to the cluster's network.
func joinsNetwork(s *server) bool {
	return s.work.Network.Name != "" && !s.live.AddressIn(s.work.Network.ID).IsValid()
}

// checkHetznerBalancerZones refuses a Hetzner load balancer with an instance in another network zone.
func checkHetznerBalancerZones(want *desired.Cluster, project hetznerProject, out *draft) {
	serverZones := map[string]string{}
	for _, wantServer := range want.Servers {
		if wantServer.Hetzner != nil {
			serverZones[wantServer.Name] = project.Zones[wantServer.Hetzner.Location]
		}
	}

	for _, service := range want.Services {
		if service.Balancer == nil {
			continue
		}
		location := service.Balancer.Hetzner.Location
		zone := project.Zones[location]
		outside := slices.IndexFunc(service.Instances, func(instance desired.Instance) bool {
			return serverZones[instance.Server] != "" && serverZones[instance.Server] != zone
		})
		if zone != "" && outside >= 0 {
			out.refuse("service %s: a Hetzner balancer in %s reaches only servers in zone %s, and %s is not; "+
				"keep them in one zone, or use provider nginx", service.Name, location, zone, service.Instances[outside].Server)
		}
	}
}

func subnetReference(subnet netip.Prefix) cluster.Resource {
	return cluster.Resource{Kind: inventory.KindSubnet, Name: subnet.String()}
}

func defaultRouteReference() cluster.Resource {
	return cluster.Resource{Kind: inventory.KindRoute, Name: inventory.AllIPv4().String()}
}

func listPrefixes(prefixes []netip.Prefix) string {
	var texts []string
	for _, prefix := range prefixes {
		texts = append(texts, prefix.String())
	}
	return text.List(texts)
}
