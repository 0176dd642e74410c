package hcloudsim

import (
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/testsuite/simhost"
)

const (
	serversPerNetwork = 100
	networksPerServer = 3
)

// member is a server in a network, or a load balancer if server is nil. Its address is reserved before it connects.
type member struct {
	server    *server
	ip        netip.Addr
	connected bool
	// The guest lacks the interface of a connected server while it is late, or until a power cycle if it is unnoticed.
	isLate, isUnnoticed bool
}

type attachRequest struct {
	Network  int64    `json:"network"`
	IP       string   `json:"ip"`
	IPRange  string   `json:"ip_range"`
	AliasIPs []string `json:"alias_ips"`
}

// allocateIP returns a free address for a new member.
func (n *network) allocateIP(location schema.Location, wanted attachRequest) (netip.Addr, response) {
	used := map[netip.Addr]bool{n.gateway(): true, publicGateway(): true}
	for _, m := range n.members {
		used[m.ip] = true
	}
	exact, err := netip.ParseAddr(wanted.IP)
	within, _ := netip.ParsePrefix(wanted.IPRange)
	if wanted.IP != "" && (err != nil || wanted.IPRange != "" && !within.Contains(exact)) {
		return exact, invalid("ip", "must be an address, and part of ip_range")
	}

	for _, subnet := range n.Subnets {
		if subnet.NetworkZone != location.NetworkZone || wanted.IPRange != "" && wanted.IPRange != subnet.IPRange {
			continue
		}
		prefix := netip.MustParsePrefix(subnet.IPRange)
		for ip := prefix.Addr().Next(); prefix.Contains(ip.Next()); ip = ip.Next() {
			if !used[ip] && (wanted.IP == "" || ip == exact) {
				return ip, response{}
			}
		}
	}

	if wanted.IP != "" {
		return exact, refuse("ip_not_available", "the IP is not available")
	}
	return exact, refuse("no_subnet_available", "no subnet or IP is available in the network zone "+location.NetworkZone)
}

func (p *project) networksOf(id int64) []*network {
	return slices.DeleteFunc(byID(p.networks), func(n *network) bool { return n.members[id] == nil })
}

func (c *Cloud) joinServer(p *project, s *server, wanted attachRequest) response {
	n := p.networks[wanted.Network]
	joined := p.networksOf(s.ID)
	switch {
	case n == nil:
		return notFound("network")
	case len(wanted.AliasIPs) > 0:
		return refuse("unsupported_error", "the stand-in has no alias IPs")
	case n.members[s.ID] != nil:
		return alreadyAttached()
	case slices.ContainsFunc(joined, func(other *network) bool { return other.prefix().Overlaps(n.prefix()) }):
		return refuse("networks_overlap", "the network overlaps one of the server's")
	case len(joined) >= networksPerServer:
		return overLimit("networks_per_server", "the server has too many networks")
	case len(idsWhere(n.members, func(m *member) bool { return m.server != nil })) >= serversPerNetwork:
		return refuse(c.options.FullNetworkCode, "the network is full")
	}
	ip, refusal := n.allocateIP(s.Location, wanted)
	if !refusal.refused() {
		n.members[s.ID] = &member{server: s, ip: ip}
	}
	return refusal
}

func (p *project) connect(id int64) {
	for _, n := range p.networksOf(id) {
		n.members[id].connected = true
	}
}

// attachAction returns the action that connects a member after it has been added to a network.
func (p *project) attachAction(kind string, id int64, n *network) actionSpec {
	return actionSpec{
		command: "attach_to_network",
		locks:   ref(kind, id),
		related: ref("network", n.ID),
		work: func() error {
			if n.members[id] == nil {
				return errors.New("the " + kind + " is gone")
			}
			n.members[id].connected = true
			return nil
		},
		undo: func() { delete(n.members, id) },
	}
}

func (c *Cloud) attachServerAction(r request, s *server, n *network) actionSpec {
	m := n.members[s.ID]
	m.isUnnoticed = r.fault.NoInterface
	j := r.project.attachAction("server", s.ID, n)
	connect := j.work
	j.work = func() error {
		if s.Status == "running" {
			c.delayInterface(r.project, m)
		}
		return connect()
	}
	return j
}

// delayInterface keeps a private interface from its guest for Options.InterfaceDelay.
func (c *Cloud) delayInterface(p *project, m *member) {
	m.isLate = true
	c.afterDelay(c.options.InterfaceDelay, func() {
		m.isLate = false
		c.refreshMachines(p)
	})
}

// requireDetached refuses a second attachment even while the first is pending, and the server shows no address.
func requireDetached(r request, s *server, wanted attachRequest) response {
	n := r.project.networks[wanted.Network]
	if n != nil && n.members[s.ID] != nil {
		return alreadyAttached()
	}
	return response{}
}

func alreadyAttached() response {
	return refuse("server_already_attached", "the server is already attached to the network")
}

// networkBusy is how a member is refused while an action changes the network. Unlike "locked", that code looks final.
func networkBusy() response { return refuse("service_error", "the network is being changed") }

// checkJoined takes a new member out again if an action is changing its network. It comes after the other checks, so
// that a subnet that is still being added gives no_subnet_available.
func (p *project) checkJoined(id int64, wanted attachRequest) response {
	if p.busy(wanted.Network) {
		delete(p.networks[wanted.Network].members, id)
		return networkBusy()
	}
	return response{}
}

func (c *Cloud) attachServer(r request, s *server, wanted attachRequest) response {
	refusal := c.joinServer(r.project, s, wanted)
	if !refusal.refused() {
		refusal = r.project.checkJoined(s.ID, wanted)
	}
	if refusal.refused() {
		return refusal
	}
	return c.respondAction(r, c.attachServerAction(r, s, r.project.networks[wanted.Network]))
}

func (c *Cloud) detachServer(r request, s *server, wanted attachRequest) response {
	n := r.project.networks[wanted.Network]
	switch {
	case n == nil:
		return notFound("network")
	case n.members[s.ID] == nil:
		return refuse("server_not_attached_to_network", "the server is not attached to the network")
	case r.project.busy(n.ID):
		return networkBusy()
	}
	return c.respondAction(r, actionSpec{
		command: "detach_from_network",
		locks:   ref("server", s.ID),
		related: ref("network", n.ID),
		work:    noError(func() { delete(n.members, s.ID) }),
	})
}

func (p *project) privateNets(id int64) []schema.ServerPrivateNet {
	nets := []schema.ServerPrivateNet{}
	for _, n := range p.networksOf(id) {
		m := n.members[id]
		if m.connected {
			mac := append(net.HardwareAddr{0x86, 0}, m.ip.AsSlice()...)
			nets = append(nets, schema.ServerPrivateNet{
				Network:    n.ID,
				IP:         m.ip.String(),
				AliasIPs:   []string{},
				MACAddress: mac.String(),
			})
		}
	}
	return nets
}

// neighbour returns the machine that a server reaches at a private address, or nil.
func (p *project) neighbour(id int64, address string) *simhost.Machine {
	for _, n := range p.networksOf(id) {
		for _, m := range n.members {
			if m.server != nil && m.connected && n.members[id].connected && m.ip.String() == address {
				return m.server.simulated()
			}
		}
	}
	return nil
}

func notInNetwork() response {
	return refuse("load_balancer_not_attached_to_network", "the load balancer is not attached to the network")
}

func (p *project) joinBalancer(b *balancer, wanted attachRequest) response {
	n := p.networks[wanted.Network]
	switch {
	case n == nil:
		return notFound("network")
	case len(p.networksOf(b.ID)) > 0:
		return refuse("load_balancer_already_attached", "the load balancer is already attached to a network")
	}
	ip, refusal := n.allocateIP(b.Location, wanted)
	if !refusal.refused() {
		n.members[b.ID] = &member{ip: ip}
	}
	return refusal
}

func (c *Cloud) attachBalancer(r request, b *balancer, wanted attachRequest) response {
	refusal := r.project.joinBalancer(b, wanted)
	if !refusal.refused() {
		refusal = r.project.checkJoined(b.ID, wanted)
	}
	if refusal.refused() {
		return refusal
	}
	return c.respondAction(r, r.project.attachAction("load_balancer", b.ID, r.project.networks[wanted.Network]))
}

func (c *Cloud) detachBalancer(r request, b *balancer, wanted attachRequest) response {
	n := r.project.networks[wanted.Network]
	if n == nil || n.members[b.ID] == nil {
		return notInNetwork()
	}
	return c.respondAction(r, actionSpec{
		command: "detach_from_network",
		locks:   ref("load_balancer", b.ID),
		related: ref("network", n.ID),
		work:    noError(func() { delete(n.members, b.ID) }),
	})
}
