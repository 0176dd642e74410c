package hcloudsim

import (
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type network struct {
	schema.Network
	// members are servers and load balancers, by ID.
	members map[int64]*member
}

func (c *Cloud) networkKind() kind[network, schema.Network] {
	return kind[network, schema.Network]{
		name:        "network",
		view:        viewNetwork,
		validName:   shortName,
		busyCode:    "conflict",
		sharedNames: !c.options.UniqueNetworkNames,
		stored:      func(p *project) map[int64]*network { return p.networks },
		metadata:    func(n *network) (*string, *map[string]string) { return &n.Name, &n.Labels },
	}
}

func (c *Cloud) serveNetworks(routes handlers) {
	c.networkKind().serve(routes, decoded(c.createNetwork), deleteNetwork, map[string]func(request, *network) response{
		"add_subnet":        networkChange(c, "add_subnet", (*network).addSubnet),
		"delete_subnet":     networkChange(c, "delete_subnet", (*network).deleteSubnet),
		"add_route":         networkChange(c, "add_route", (*network).addRoute),
		"delete_route":      networkChange(c, "delete_route", (*network).deleteRoute),
		"change_ip_range":   networkChange(c, "change_ip_range", (*network).extend),
		"change_protection": protectionHandler(c, "network", func(n *network) *bool { return &n.Protection.Delete }),
	})
}

// networkChange returns a handler that validates a change on a copy, and stores the copy when the action ends.
func networkChange[B any](
	c *Cloud,
	command string,
	change func(*network, B) response,
) func(request, *network) response {
	return withBody(func(r request, n *network, body B) response {
		next := *n
		next.Subnets = slices.Clone(n.Subnets)
		next.Routes = slices.Clone(n.Routes)
		refusal := change(&next, body)
		if refusal.refused() {
			return refusal
		}
		return c.respondAction(r, actionSpec{
			command: command,
			locks:   ref("network", n.ID),
			work:    noError(func() { *n = next }),
		})
	})
}

func viewNetwork(_ *project, n *network) schema.Network {
	v := n.Network
	v.Servers = idsWhere(n.members, func(m *member) bool { return m.connected && m.server != nil })
	v.LoadBalancers = idsWhere(n.members, func(m *member) bool { return m.connected && m.server == nil })
	return v
}

func (c *Cloud) createNetwork(r request, o schema.Network) response {
	refusal := c.networkKind().check(r.project, o.Name, o.Labels, nil)
	if refusal.refused() {
		return refusal
	}
	whole, ok := privateRange(o.IPRange)
	if !ok || whole.Bits() > 24 {
		return invalid("ip_range", "must be a private IPv4 range, /24 or larger")
	}

	n := &network{
		members: map[int64]*member{},
		Network: schema.Network{
			ID:                    c.nextID(),
			Name:                  o.Name,
			Created:               time.Now().UTC(),
			IPRange:               o.IPRange,
			Labels:                orEmpty(o.Labels),
			Subnets:               []schema.NetworkSubnet{},
			Routes:                []schema.NetworkRoute{},
			ExposeRoutesToVSwitch: o.ExposeRoutesToVSwitch,
		},
	}
	for _, subnet := range o.Subnets {
		refusal := n.addSubnet(subnet)
		if refusal.refused() {
			return refusal
		}
	}
	for _, route := range o.Routes {
		refusal := n.addRoute(route)
		if refusal.refused() {
			return refusal
		}
	}
	r.project.networks[n.ID] = n
	return c.networkKind().created(r, n)
}

func deleteNetwork(r request, n *network) response {
	if n.Protection.Delete {
		return protected("network")
	}
	delete(r.project.networks, n.ID)
	return noContent()
}

// privateRange accepts a range of RFC 1918 with no host bits.
func privateRange(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil && prefix == prefix.Masked() &&
		slices.ContainsFunc([]string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}, func(private string) bool {
			return containsPrefix(netip.MustParsePrefix(private), prefix)
		})
}

func containsPrefix(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

func (n *network) prefix() netip.Prefix { return netip.MustParsePrefix(n.IPRange) }

func (n *network) gateway() netip.Addr { return n.prefix().Addr().Next() }

func publicGateway() netip.Addr { return netip.MustParseAddr("172.31.1.1") }

// overlaps reports whether a range overlaps a subnet, or a route other than the default route.
func (n *network) overlaps(wanted netip.Prefix) bool {
	for _, subnet := range n.Subnets {
		if netip.MustParsePrefix(subnet.IPRange).Overlaps(wanted) {
			return true
		}
	}
	return slices.ContainsFunc(n.Routes, func(r schema.NetworkRoute) bool {
		return r.Destination != defaultRoute && netip.MustParsePrefix(r.Destination).Overlaps(wanted)
	})
}

const defaultRoute = "0.0.0.0/0"

func (n *network) addSubnet(s schema.NetworkSubnet) response {
	// A subnet that names no range gets the first free /24.
	for ip := n.prefix().Addr(); s.IPRange == "" && n.prefix().Contains(ip); ip = ip.Next() {
		free := netip.PrefixFrom(ip, 24)
		if free == free.Masked() && !n.overlaps(free) {
			s.IPRange = free.String()
		}
	}

	wanted, ok := privateRange(s.IPRange)
	switch {
	case s.Type != "cloud" && s.Type != "server":
		return invalid("type", "must be cloud, as there is no vSwitch")
	case !slices.ContainsFunc(locations(), func(l schema.Location) bool { return l.NetworkZone == s.NetworkZone }):
		return invalid("network_zone", "network zone not found")
	case len(n.Subnets) > 0 && n.Subnets[0].NetworkZone != s.NetworkZone:
		return invalid("network_zone", "all subnets must be in one network zone")
	case !ok || wanted.Bits() > 30 || !containsPrefix(n.prefix(), wanted):
		return invalid("ip_range", "must be part of the network's range, /30 or larger")
	case n.overlaps(wanted):
		return invalid("ip_range", "overlaps a subnet or a route")
	}
	s.Gateway = n.gateway().String()
	n.Subnets = append(n.Subnets, s)
	return response{}
}

func (n *network) deleteSubnet(wanted schema.NetworkActionDeleteSubnetRequest) response {
	i := slices.IndexFunc(n.Subnets, func(s schema.NetworkSubnet) bool { return s.IPRange == wanted.IPRange })
	inSubnet := func(m *member) bool { return netip.MustParsePrefix(wanted.IPRange).Contains(m.ip) }
	switch {
	case i < 0:
		return notFound("subnet")
	case len(idsWhere(n.members, inSubnet)) > 0:
		return refuse("service_error", "cannot delete the subnet: network has attached resources")
	}
	n.Subnets = slices.Delete(n.Subnets, i, i+1)
	return response{}
}

func (n *network) addRoute(route schema.NetworkRoute) response {
	destination, private := privateRange(route.Destination)
	gateway, _ := netip.ParseAddr(route.Gateway)
	switch {
	case !private && route.Destination != defaultRoute:
		return invalid("destination", "must be a private IPv4 range, or "+defaultRoute)
	case private && (n.overlaps(destination) || destination.Contains(publicGateway())),
		slices.ContainsFunc(n.Routes, func(r schema.NetworkRoute) bool { return r.Destination == route.Destination }):
		return invalid("destination", "overlaps a subnet, a route or the public gateway")
	case !n.prefix().Contains(gateway) || gateway == n.gateway() || gateway == publicGateway():
		return invalid("gateway", "must be an address in the network that is not reserved")
	}
	n.Routes = append(n.Routes, route)
	return response{}
}

func (n *network) deleteRoute(route schema.NetworkRoute) response {
	i := slices.Index(n.Routes, route)
	if i < 0 {
		return notFound("route")
	}
	n.Routes = slices.Delete(n.Routes, i, i+1)
	return response{}
}

func (n *network) extend(change schema.NetworkActionChangeIPRangeRequest) response {
	wanted, ok := privateRange(change.IPRange)
	if !ok || wanted.Addr() != n.prefix().Addr() || !containsPrefix(wanted, n.prefix()) {
		return invalid("ip_range", "can only be extended at its end")
	}
	n.IPRange = change.IPRange
	return response{}
}
