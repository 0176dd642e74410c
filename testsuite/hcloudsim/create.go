package hcloudsim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/testsuite/simhost"
)

type order struct {
	Name      string                         `json:"name"`
	Type      idOrName                       `json:"server_type"`
	Image     idOrName                       `json:"image"`
	Location  idOrName                       `json:"location"`
	SSHKeys   []idOrName                     `json:"ssh_keys"`
	UserData  string                         `json:"user_data"`
	Labels    map[string]string              `json:"labels"`
	Start     *bool                          `json:"start_after_create"`
	Networks  []int64                        `json:"networks"`
	Volumes   []int64                        `json:"volumes"`
	Automount bool                           `json:"automount"`
	Firewalls []schema.ServerCreateFirewalls `json:"firewalls"`
	Group     int64                          `json:"placement_group"`
	PublicNet struct {
		IPv4        *bool `json:"enable_ipv4"`
		IPv6        *bool `json:"enable_ipv6"`
		PrimaryIPv4 int64 `json:"ipv4"`
		PrimaryIPv6 int64 `json:"ipv6"`
	} `json:"public_net"`
}

func unlessFalse(setting *bool) bool { return setting == nil || *setting }

func (c *Cloud) createServer(r request, o order) reply {
	p := r.project
	// Which check comes first is not documented. The quota does here, as the harder case for a repeated order.
	quota := c.options.ServerQuota
	if quota > 0 && len(p.servers) >= quota {
		return overLimit("project_limit", "server limit reached")
	}
	s, refusal := c.newServer(p, o)
	if s == nil {
		return refusal
	}
	p.servers[s.ID] = s
	refusal = c.equip(p, s, o)
	if refusal.refused() {
		p.discard(s)
		return refusal
	}
	action := c.begin(r, job{command: "create_server", on: ref("server", s.ID), work: func() error {
		if c.options.SoldOutInAction && c.soldOut[s.serverType.Name] {
			return codedError("resource_unavailable")
		}
		p.connect(s.ID)
		s.Status = "off"
		return nil
	}, undo: func() { p.discard(s) }})
	next := []schema.Action{}
	for _, id := range o.Volumes {
		next = append(next, c.begin(r, c.attachment(p, p.volumes[id], s)))
	}
	if unlessFalse(o.Start) {
		next = append(next, c.begin(r, c.start(r, s)))
	}
	var password *string
	if len(o.SSHKeys) == 0 {
		password = new(rand.Text())
	}
	return serverKind().created(r, s, fieldOf("action", action), fieldOf("next_actions", next), fieldOf("root_password", password))
}

func (c *Cloud) newServer(p *project, o order) (*server, reply) {
	refusal := serverKind().check(p, o.Name, o.Labels, nil)
	if refusal.refused() {
		return nil, refusal
	}
	t := c.serverType(o.Type)
	if t == nil {
		return nil, invalid("server_type", fmt.Sprintf("server type %s not found", o.Type))
	}
	source, imageFound := find(p.images(), func(i *image) bool { return o.Image.names(i.ID, i.name()) && i.Architecture == t.Architecture })
	location, locationFound := findLocation(cmp.Or(o.Location, "nbg1"))
	switch {
	case !imageFound:
		return nil, invalid("image", fmt.Sprintf("image %s not found", o.Image))
	case source.Status != "available" || source.DiskSize > float32(t.Disk):
		return nil, invalid("image", "the image is not available yet, or its disk is bigger than the server type's")
	case !locationFound:
		return nil, invalid("location", fmt.Sprintf("location %s not found", o.Location))
	case !t.offeredIn(location):
		return nil, invalid("server_type", fmt.Sprintf("server type %s is not, or no longer, offered in %s", t.Name, location.Name))
	case len(p.publicKeys(o.SSHKeys)) != len(o.SSHKeys):
		return nil, invalid("ssh_keys", "SSH key not found")
	case len(o.UserData) > 32<<10:
		return nil, invalid("user_data", "longer than 32 KiB")
	case o.PublicNet.PrimaryIPv4 != 0 || o.PublicNet.PrimaryIPv6 != 0:
		return nil, invalid("public_net", "no such free primary IP")
	case c.soldOut[t.Name] && !c.options.SoldOutInAction:
		return nil, soldOut(t.Name)
	}
	s := &server{serverType: t, image: source, Server: schema.Server{
		ID: c.nextID(), Name: o.Name, Status: "initializing", Created: time.Now().UTC(), Labels: orEmpty(o.Labels), Location: location, PrimaryDiskSize: t.Disk,
	}}
	if err := c.install(p, s, o); err != nil {
		return nil, refuse("service_error", err.Error())
	}
	return s, reply{}
}

// install gives a server its public addresses and its machine.
func (c *Cloud) install(p *project, s *server, o order) (err error) {
	address := c.freeIP()
	ip := address.String()
	if unlessFalse(o.PublicNet.IPv4) {
		s.PublicNet.IPv4 = schema.ServerPublicNetIPv4{ID: c.nextID(), IP: ip, DNSPtr: "static." + ip + ".invalid"}
	}
	if unlessFalse(o.PublicNet.IPv6) {
		s.PublicNet.IPv6 = schema.ServerPublicNetIPv6{ID: c.nextID(), IP: ipv6Prefix(s.ID) + "/64", DNSPtr: []schema.ServerPublicNetIPv6DNSPtr{}}
	}
	site := c.options.Site
	if site != nil {
		s.machine, err = site.NewMachine(Blueprint{ID: s.ID, Name: o.Name, IP: address, NoIPv4: !s.hasIPv4(), RootKeys: p.publicKeys(o.SSHKeys), UserData: o.UserData})
		return err
	}
	machine, err := simhost.New(simhost.Config{
		Root: c.folder(o.Name, s.ID), IP: ip, RootKeys: p.publicKeys(o.SSHKeys), UserData: o.UserData, Image: s.image.folder,
		CloudInit: c.options.CloudInit, CloudInitFails: c.options.CloudInitFails, NoIPv4: !s.hasIPv4(), NoIPv6: !s.hasIPv6(),
		Neighbour: func(address string) *simhost.Machine {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			return p.neighbour(s.ID, address)
		},
	})
	s.machine = pretend{machine}
	return err
}

// equip puts a new server in its group, networks and firewalls, and checks that it can have its volumes.
func (c *Cloud) equip(p *project, s *server, o order) reply {
	switch {
	case !s.public() && len(o.Networks) == 0 && unlessFalse(o.Start):
		return invalid("public_net", "a server needs a network interface to start")
	case len(o.Volumes) > c.options.VolumesPerServer || len(slices.Compact(slices.Sorted(slices.Values(o.Volumes)))) != len(o.Volumes):
		return invalid("volumes", "too many, or one is named twice")
	case o.Automount:
		return noAutomount()
	}
	s.group = o.Group
	if o.Group != 0 {
		refusal := p.checkGroup(o.Group, s)
		if refusal.refused() {
			return refusal
		}
	}
	for _, id := range o.Networks {
		refusal := c.joinServer(p, s, joining{Network: id})
		if refusal.refused() {
			return refusal
		}
	}
	for _, wanted := range o.Firewalls {
		f := p.firewalls[wanted.Firewall]
		if f == nil {
			return invalid("firewalls", "firewall not found")
		}
		refusal := p.checkApplying(f, []schema.FirewallResource{serverResource(s.ID)})
		if refusal.refused() {
			return refusal
		}
		f.AppliedTo = append(f.AppliedTo, serverResource(s.ID))
	}
	if len(p.firewallsOf(s)) > firewallsPerServer {
		return tooManyFirewalls()
	}
	for _, id := range o.Volumes {
		if p.volumes[id] == nil {
			return invalid("volumes", "volume not found")
		}
		refusal := c.checkAttaching(p, p.volumes[id], s)
		if refusal.refused() {
			return refusal
		}
	}
	return reply{}
}
