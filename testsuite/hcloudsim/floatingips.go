package hcloudsim

import (
	"cmp"
	"errors"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func floatingIPKind() kind[schema.FloatingIP, schema.FloatingIP] {
	return kind[schema.FloatingIP, schema.FloatingIP]{
		name:      "floating_ip",
		view:      viewAsStored[schema.FloatingIP],
		validName: shortName,
		stored:    func(p *project) map[int64]*schema.FloatingIP { return p.floatingIPs },
		metadata:  func(f *schema.FloatingIP) (*string, *map[string]string) { return &f.Name, &f.Labels },
	}
}

func (c *Cloud) serveFloatingIPs(routes handlers) {
	k := floatingIPKind()
	protection := func(f *schema.FloatingIP) *bool { return &f.Protection.Delete }
	k.serve(routes, decoded(c.createFloatingIP), deleteFloatingIP, map[string]func(request, *schema.FloatingIP) response{
		"assign":            withBody(c.assign),
		"unassign":          c.unassign,
		"change_protection": protectionHandler(c, "floating_ip", protection),
	})
	update := func(r request, f *schema.FloatingIP, o floatingIPRequest) response {
		resp := k.update(r, f, o.metadataUpdate)
		if resp.refused() {
			return resp
		}
		f.Description = cmp.Or(o.Description, f.Description)
		return k.get(r, f)
	}
	routes["PUT /v1/floating_ips/{id}"] = k.on(withBody(update))
}

type floatingIPRequest struct {
	metadataUpdate
	Type        string   `json:"type"`
	Description *string  `json:"description"`
	Home        idOrName `json:"home_location"`
	Server      int64    `json:"server"`
}

func (c *Cloud) createFloatingIP(r request, o floatingIPRequest) response {
	f := &schema.FloatingIP{
		ID:          c.nextID(),
		Type:        o.Type,
		Description: o.Description,
		Labels:      orEmpty(o.Labels),
		Created:     time.Now().UTC(),
		DNSPtr:      []schema.FloatingIPDNSPtr{},
	}
	f.Name = *cmp.Or(o.Name, new(numbered("floating_ip", f.ID)))
	f.IP = c.freeIP().String()
	if o.Type == "ipv6" {
		f.IP = ipv6Prefix(f.ID) + "/64"
	}
	s := r.project.servers[o.Server]
	home, located := findLocation(o.Home)
	if s != nil && o.Home == "" {
		home = s.Location
		located = true
	}
	refusal := floatingIPKind().check(r.project, f.Name, o.Labels, nil)
	switch {
	case refusal.refused():
		return refusal
	case o.Type != "ipv4" && o.Type != "ipv6":
		return invalid("type", "must be ipv4 or ipv6")
	case o.Server != 0 && c.checkAssigning(r.project, s).refused():
		return c.checkAssigning(r.project, s)
	case !located:
		return invalid("home_location", "location not found")
	}

	f.HomeLocation = home
	r.project.floatingIPs[f.ID] = f
	if s == nil {
		return floatingIPKind().created(r, f)
	}
	action := c.startAction(r, c.assignAction(r.project, f, s))
	return floatingIPKind().created(r, f, fieldOf("action", action))
}

func deleteFloatingIP(r request, f *schema.FloatingIP) response {
	switch {
	case f.Protection.Delete:
		return protected("floating_ip")
	case f.Server != nil:
		return refuse("must_be_unassigned", "the floating IP is still assigned")
	}
	delete(r.project.floatingIPs, f.ID)
	return noContent()
}

func (c *Cloud) checkAssigning(p *project, s *server) response {
	switch {
	case s == nil:
		return invalid("server", "server not found")
	case !s.public():
		return invalid("server", "the server has no public interface")
	case p.busy(s.ID) && !c.options.LooseLocks:
		return locked("server")
	}
	return response{}
}

func (c *Cloud) assignAction(p *project, f *schema.FloatingIP, s *server) actionSpec {
	assign := actionSpec{
		command: "assign_floating_ip",
		locks:   ref("floating_ip", f.ID),
		work: func() error {
			if p.servers[s.ID] == nil {
				return errors.New("the server is gone")
			}
			f.Server = &s.ID
			return nil
		},
	}
	return c.withServer(assign, s.ID)
}

func (c *Cloud) assign(r request, f *schema.FloatingIP, o floatingIPRequest) response {
	s := r.project.servers[o.Server]
	refusal := c.checkAssigning(r.project, s)
	if refusal.refused() {
		return refusal
	}
	if f.Server != nil && !c.options.ReassignFloatingIPs {
		return refuse("floating_ip_assigned", "the floating IP is already assigned")
	}
	return c.respondAction(r, c.assignAction(r.project, f, s))
}

func (c *Cloud) unassign(r request, f *schema.FloatingIP) response {
	j := actionSpec{
		command: "unassign_floating_ip",
		locks:   ref("floating_ip", f.ID),
		work:    noError(func() { f.Server = nil }),
	}
	if f.Server == nil {
		return c.respondNoOp(r, j)
	}
	j.related = ref("server", *f.Server)
	return c.respondAction(r, j)
}
