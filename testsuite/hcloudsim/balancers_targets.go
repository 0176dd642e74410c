package hcloudsim

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type target struct {
	Type     string                                 `json:"type"`
	Server   targetServer                           `json:"server,omitzero"`
	Selector schema.LoadBalancerTargetLabelSelector `json:"label_selector,omitzero"`
	IP       schema.LoadBalancerTargetIP            `json:"ip,omitzero"`
	Private  bool                                   `json:"use_private_ip"`
	Health   []targetHealth                         `json:"health_status,omitzero"`
	Targets  []target                               `json:"targets,omitzero"`
}

type targetServer struct {
	ID int64  `json:"id"`
	IP string `json:"ip"`
}

type targetHealth struct {
	ListenPort int    `json:"listen_port"`
	Status     string `json:"status"`
}

func (t target) same(other target) bool {
	return t.Type == other.Type && t.Server.ID == other.Server.ID && t.Selector == other.Selector
}

func (t target) covers(s *server) bool {
	return t.Type == "server" && t.Server.ID == s.ID ||
		t.Type == "label_selector" && selects(t.Selector.Selector, s.Labels)
}

// addressFor returns the address at which a load balancer can reach a server, or "" if it cannot.
func (p *project) addressFor(b *balancer, s *server, private bool) string {
	if !private {
		return s.PublicNet.IPv4.IP
	}
	for _, n := range p.networksOf(b.ID) {
		m := n.members[s.ID]
		if m != nil && m.connected {
			return m.ip.String()
		}
	}
	return ""
}

// backends returns the servers that are targets of a load balancer, and that it can reach.
func (p *project) backends(b *balancer) []*server {
	return slices.DeleteFunc(byID(p.servers), func(s *server) bool {
		return p.targetAddress(b, s) == ""
	})
}

// targetAddress returns the address at which a server is a load balancer's target, or "" if it is not one.
func (p *project) targetAddress(b *balancer, s *server) string {
	for _, t := range b.Targets {
		address := p.addressFor(b, s, t.Private)
		if t.covers(s) && address != "" {
			return address
		}
	}
	return ""
}

func (p *project) viewTarget(b *balancer, t target) target {
	if t.Type == "label_selector" {
		t.Targets = []target{}
		for _, id := range idsWhere(p.servers, t.covers) {
			selected := target{Type: "server", Server: targetServer{ID: id}, Private: t.Private}
			t.Targets = append(t.Targets, p.viewTarget(b, selected))
		}
		return t
	}
	t.Server.IP = p.addressFor(b, p.servers[t.Server.ID], t.Private)
	t.Health = []targetHealth{}
	for _, s := range b.Services {
		health := targetHealth{ListenPort: s.ListenPort, Status: "unknown"}
		l := b.listeners[s.ListenPort]
		if l != nil && l.backends[t.Server.ID] != nil {
			health.Status = l.backends[t.Server.ID].status
		}
		t.Health = append(t.Health, health)
	}
	return t
}

func (c *Cloud) addTarget(p *project, b *balancer, t target) response {
	s := p.servers[t.Server.ID]
	switch {
	case t.Type == "ip":
		return c.refuseIPTarget(p, b, t.IP.IP)
	case t.Type != "server" && (t.Type != "label_selector" || t.Selector.Selector == ""):
		return invalid("type", "must be a server, a label selector or an IP")
	case t.Type == "server" && s == nil:
		return notFound("server")
	case slices.ContainsFunc(b.Targets, t.same):
		return refuse("target_already_defined", "the target is already defined")
	case t.Private && len(p.networksOf(b.ID)) == 0:
		return notInNetwork()
	case !t.Private && !b.PublicNet.Enabled:
		return refuse("load_balancer_public_interface_disabled", "the load balancer has no public interface")
	case s == nil:
		// The remaining checks do not apply to a label selector.
	case s.Location.NetworkZone != b.Location.NetworkZone:
		return invalid("server", "the server is in another network zone")
	case t.Private && p.addressFor(b, s, true) == "":
		return refuse("resolve_cloud_private_targets_error", "the server is not attached to the load balancer's network")
	case !t.Private && !s.hasIPv4():
		return refuse("resolve_cloud_public_targets_error", "the server has no public IPv4 address")
	}
	b.Targets = append(b.Targets, t)
	if len(p.backends(b)) > b.Type.MaxTargets {
		return refuse(c.options.FullBalancerCode, "the load balancer has as many targets as its type allows")
	}
	return response{}
}

// refuseIPTarget returns the error for an IP target. None is valid, because the project has no dedicated servers.
func (c *Cloud) refuseIPTarget(p *project, b *balancer, text string) response {
	ip, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		return invalid("ip", "not an IP address")
	case ip.IsPrivate() && len(p.networksOf(b.ID)) == 0:
		return notInNetwork()
	case ip.IsPrivate():
		return refuse("network_has_no_vswitch_subnet", "the network has no vSwitch subnet")
	case c.usedIPs()[text]:
		return refuse("cloud_resource_ip_not_allowed", "the IP belongs to a cloud resource")
	}
	return refuse("ip_not_owned", "the IP is not owned by the project's owner")
}

func removeTarget(_ *project, b *balancer, t target) response {
	i := slices.IndexFunc(b.Targets, t.same)
	if i < 0 {
		return refuse("load_balancer_target_not_found", "target not found")
	}
	b.Targets = slices.Delete(b.Targets, i, i+1)
	return response{}
}

// refreshBalancers removes deleted servers from the targets, and updates each listener's backends.
func (p *project) refreshBalancers() (err error) {
	for _, b := range p.balancers {
		b.Targets = slices.DeleteFunc(b.Targets, func(t target) bool {
			return t.Type == "server" && p.servers[t.Server.ID] == nil
		})
		for _, l := range b.listeners {
			l.refresh()
			err = errors.Join(err, l.syncSockets())
		}
	}
	return err
}
