package hcloudsim

import (
	"regexp"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// server holds a server's own state. viewServer adds what other resources record about it.
type server struct {
	schema.Server
	machine    Machine
	serverType *serverType
	image      *image
	group      int64
	// boots counts the changes of power state, so that a delayed effect of one change does not undo the next.
	boots int
	// hasUserData is set by the first boot in which the guest could fetch its user data.
	hasUserData bool
	// creationFailed makes the actions that follow create_server fail too.
	creationFailed bool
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
		name:      "server",
		view:      viewServer,
		validName: regexp.MustCompile(`^` + label + `(\.` + label + `)*$`).MatchString,
		stored:    func(p *project) map[int64]*server { return p.servers },
		metadata:  func(s *server) (*string, *map[string]string) { return &s.Name, &s.Labels },
		matches:   func(r request, s *server) bool { return r.has("status", s.Status) },
		preconditions: map[string]func(request, *server) response{
			"change_type":       requireOff,
			"attach_to_network": withBody(requireDetached),
		},
	}
}

func (c *Cloud) serveServers(routes handlers) {
	serverKind().serve(routes, decoded(c.createServer), c.deleteServer, map[string]func(request, *server) response{
		"poweron":                     c.powerOn,
		"poweroff":                    c.powerOff,
		"shutdown":                    c.shutDown,
		"change_protection":           withBody(c.protectServer),
		"change_type":                 withBody(c.changeServerType),
		"create_image":                withBody(c.createImage),
		"attach_to_network":           withBody(c.attachServer),
		"detach_from_network":         withBody(c.detachServer),
		"add_to_placement_group":      withBody(c.addToGroup),
		"remove_from_placement_group": c.removeFromGroup,
	})
	routes["GET /v1/primary_ips"] = listPrimaryIPs
	routes["GET /v1/servers/{id}/actions"] = serverKind().on(listServerActions)
}

func (s *server) hasIPv4() bool { return s.PublicNet.IPv4.ID != 0 }
func (s *server) hasIPv6() bool { return s.PublicNet.IPv6.ID != 0 }
func (s *server) public() bool  { return s.hasIPv4() || s.hasIPv6() }

// viewServer never sets locked. Hetzner defines that as "not available to user", and not as "an action is running".
func viewServer(p *project, s *server) serverView {
	v := serverView{Server: s.Server, ServerType: s.serverType}
	v.PrivateNet = p.privateNets(s.ID)
	v.LoadBalancers = idsWhere(p.balancers, func(b *balancer) bool {
		return slices.ContainsFunc(b.Targets, func(t target) bool { return t.covers(s) })
	})
	v.Volumes = idsWhere(p.volumes, func(v *volume) bool { return pointsTo(v.Server, s.ID) })
	v.PublicNet.FloatingIPs = idsWhere(p.floatingIPs, func(f *schema.FloatingIP) bool { return pointsTo(f.Server, s.ID) })
	v.PublicNet.Firewalls = []schema.ServerFirewall{}
	for _, id := range p.firewallsOf(s) {
		status := p.firewalls[id].statusOn(s)
		v.PublicNet.Firewalls = append(v.PublicNet.Firewalls, schema.ServerFirewall{ID: id, Status: status})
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

func (c *Cloud) protectServer(r request, s *server, protection schema.ServerProtection) response {
	if protection.Delete != protection.Rebuild {
		return invalid("delete", "must equal rebuild")
	}
	return c.respondAction(r, actionSpec{
		command: "change_protection",
		locks:   ref("server", s.ID),
		work:    noError(func() { s.Protection = protection }),
	})
}

// listPrimaryIPs lists the primary IPs that were created with servers. The stand-in has no others.
func listPrimaryIPs(r request) response {
	var found []schema.PrimaryIP
	for _, s := range byID(r.project.servers) {
		addresses := []schema.PrimaryIP{
			{ID: s.PublicNet.IPv4.ID, IP: s.PublicNet.IPv4.IP, Type: "ipv4"},
			{ID: s.PublicNet.IPv6.ID, IP: s.PublicNet.IPv6.IP, Type: "ipv6"},
		}
		for _, ip := range addresses {
			ip.Name = numbered("primary_ip", ip.ID)
			ip.Labels = map[string]string{}
			ip.DNSPtr = []schema.PrimaryIPDNSPTR{}
			ip.AssigneeID = &s.ID
			ip.AssigneeType = "server"
			ip.AutoDelete = true
			ip.Created = s.Created
			ip.Location = s.Location
			if ip.ID != 0 && r.has("name", ip.Name) && r.has("ip", ip.IP) && r.selects(ip.Labels) {
				found = append(found, ip)
			}
		}
	}
	return page(r, "primary_ips", found)
}
