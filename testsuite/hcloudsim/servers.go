package hcloudsim

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// server holds what is the server's own. What other resources say about it is added by viewServer.
type server struct {
	schema.Server
	machine    Machine
	serverType *serverType
	image      *image
	group      int64
	// boots counts the changes of power, so that a late effect of one does not undo the next.
	boots int
}

type serverView struct {
	schema.Server
	ServerType *serverType `json:"server_type"`
	Image      *image      `json:"image"`
	PublicNet  struct {
		schema.ServerPublicNet
		IPv4 *schema.ServerPublicNetIPv4 `json:"ipv4"`
		IPv6 *schema.ServerPublicNetIPv6 `json:"ipv6"`
	} `json:"public_net"`
}

func serverKind() kind[server, serverView] {
	const label = `[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?`
	return kind[server, serverView]{
		name: "server", view: viewServer, validName: regexp.MustCompile(`^` + label + `(\.` + label + `)*$`).MatchString,
		stored:  func(p *project) map[int64]*server { return p.servers },
		tags:    func(s *server) (*string, *map[string]string) { return &s.Name, &s.Labels },
		matches: func(r request, s *server) bool { return r.has("status", s.Status) },
	}
}

func (c *Cloud) serveServers(routes handlers) {
	serverKind().serve(routes, decoded(c.createServer), c.deleteServer, map[string]func(request, *server) reply{
		"poweron": c.powerOn, "poweroff": c.powerOff, "shutdown": c.shutDown,
		"change_protection": withBody(c.protectServer), "change_type": withBody(c.changeServerType), "create_image": withBody(c.createImage),
		"attach_to_network": withBody(c.attachServer), "detach_from_network": withBody(c.detachServer),
		"add_to_placement_group": withBody(c.addToGroup), "remove_from_placement_group": c.removeFromGroup,
	})
	routes["GET /v1/primary_ips"] = listPrimaryIPs
	routes["GET /v1/servers/{id}/actions"] = serverKind().on(listServerActions)
}

func (s *server) hasIPv4() bool { return s.PublicNet.IPv4.ID != 0 }
func (s *server) hasIPv6() bool { return s.PublicNet.IPv6.ID != 0 }
func (s *server) public() bool  { return s.hasIPv4() || s.hasIPv6() }

func viewServer(p *project, s *server) serverView {
	v := serverView{Server: s.Server, ServerType: s.serverType}
	v.Locked, v.PrivateNet = p.busy(s.ID), p.privateNets(s.ID)
	v.LoadBalancers = idsWhere(p.balancers, func(b *balancer) bool {
		return slices.ContainsFunc(b.Targets, func(t target) bool { return t.covers(s) })
	})
	v.Volumes = idsWhere(p.volumes, func(v *volume) bool { return is(v.Server, s.ID) })
	v.PublicNet.FloatingIPs = idsWhere(p.floatingIPs, func(f *schema.FloatingIP) bool { return is(f.Server, s.ID) })
	v.PublicNet.Firewalls = []schema.ServerFirewall{}
	for _, id := range p.firewallsOf(s) {
		v.PublicNet.Firewalls = append(v.PublicNet.Firewalls, schema.ServerFirewall{ID: id, Status: "applied"})
	}
	if s.hasIPv4() {
		v.PublicNet.IPv4 = &s.PublicNet.IPv4
	}
	if s.hasIPv6() {
		v.PublicNet.IPv6 = &s.PublicNet.IPv6
	}
	if s.image.Deleted == nil {
		v.Image = s.image
	}
	group := p.groups[s.group]
	if group != nil {
		v.PlacementGroup = new(viewGroup(p, group))
	}
	return v
}

func (c *Cloud) deleteServer(r request, s *server) reply {
	if s.Protection.Delete {
		return protected("server")
	}
	before := s.Status
	s.Status = "deleting"
	return object(http.StatusOK, fieldOf("action", c.begin(r, job{
		command: "delete_server", on: ref("server", s.ID), work: surely(func() { r.project.discard(s) }), undo: func() { s.Status = before },
	})))
}

// discard removes a server, and detaches all that it had.
func (p *project) discard(s *server) {
	delete(p.servers, s.ID)
	for _, n := range p.networks {
		delete(n.members, s.ID)
	}
	for _, v := range p.volumes {
		if is(v.Server, s.ID) {
			v.Server = nil
		}
	}
	for _, f := range p.floatingIPs {
		if is(f.Server, s.ID) {
			f.Server = nil
		}
	}
	for _, f := range p.firewalls {
		f.AppliedTo = slices.DeleteFunc(f.AppliedTo, sameResource(serverResource(s.ID)))
	}
	s.boots++
	_ = s.machine.Remove() // What is left goes with the cloud's folder.
}

func (c *Cloud) protectServer(r request, s *server, protection schema.ServerProtection) reply {
	if protection.Delete != protection.Rebuild {
		return invalid("delete", "must equal rebuild")
	}
	return c.act(r, job{command: "change_protection", on: ref("server", s.ID), work: surely(func() { s.Protection = protection })})
}

// listPrimaryIPs lists those that came with servers. There are no others.
func listPrimaryIPs(r request) reply {
	var found []schema.PrimaryIP
	for _, s := range byID(r.project.servers) {
		for _, ip := range []schema.PrimaryIP{{ID: s.PublicNet.IPv4.ID, IP: s.PublicNet.IPv4.IP, Type: "ipv4"}, {ID: s.PublicNet.IPv6.ID, IP: s.PublicNet.IPv6.IP, Type: "ipv6"}} {
			ip.Name, ip.Labels, ip.DNSPtr = numbered("primary_ip", ip.ID), map[string]string{}, []schema.PrimaryIPDNSPTR{}
			ip.AssigneeID, ip.AssigneeType, ip.AutoDelete, ip.Created, ip.Location = &s.ID, "server", true, s.Created, s.Location
			if ip.ID != 0 && r.has("name", ip.Name) && r.has("ip", ip.IP) && r.selects(ip.Labels) {
				found = append(found, ip)
			}
		}
	}
	return page(r, "primary_ips", found)
}
