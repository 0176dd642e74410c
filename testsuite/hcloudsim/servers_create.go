package hcloudsim

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/testsuite/simhost"
)

type serverRequest struct {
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

var errNotCreated = errors.New("the server was not created")

func trueByDefault(setting *bool) bool { return setting == nil || *setting }

func (c *Cloud) createServer(r request, o serverRequest) response {
	p := r.project
	// Hetzner does not document the order of its checks. The quota comes first here, because that is the harder case
	// for a client that retries a create request.
	quota := c.options.ServerQuota
	if quota > 0 && len(p.servers) >= quota {
		return overLimit("project_limit", "server limit reached")
	}

	s, refusal := c.newServer(p, o)
	if s == nil {
		return refusal
	}
	p.servers[s.ID] = s
	refusal = c.configureServer(p, s, o)
	if refusal.refused() {
		p.removeServer(s)
		p.release(s)
		return refusal
	}

	action := c.startAction(r, c.createAction(p, s))
	next := c.startNextActions(r, s, o, action.ID)

	var password *string
	if len(o.SSHKeys) == 0 {
		password = new(rand.Text())
	}
	return serverKind().created(r, s,
		fieldOf("action", action), fieldOf("next_actions", next), fieldOf("root_password", password))
}

func (c *Cloud) createAction(p *project, s *server) actionSpec {
	return actionSpec{
		command: "create_server",
		locks:   ref("server", s.ID),
		work: func() error {
			if c.options.SoldOutInAction && c.soldOut[s.serverType.Name] {
				return codedError("resource_unavailable")
			}
			s.Status = "off"
			return nil
		},
		undo: func() {
			s.creationFailed = true
			s.Status = "off"
			if c.options.FailedServerTime == 0 {
				c.retireServer(p, s)
				return
			}
			c.afterDelay(c.options.FailedServerTime, func() { c.retireServer(p, s) })
		},
	}
}

// startNextActions starts the actions that follow create_server. Hetzner runs them in parallel, so they can end in any
// order. Here the start ends first, which is the hardest order for a client, unless a fault delays it.
func (c *Cloud) startNextActions(r request, s *server, o serverRequest, creation int64) []schema.Action {
	p := r.project
	next := []schema.Action{}
	after := creation
	if trueByDefault(o.Start) {
		boot := c.bootAction(p, s)
		boot.after = creation
		start := c.startAction(r, boot)
		next = append(next, start)
		if !r.fault.delays(start.Command) {
			after = start.ID
		}
	}

	var attachments []actionSpec
	for _, id := range o.Networks {
		attachments = append(attachments, c.attachServerAction(r, s, p.networks[id]))
	}
	for _, wanted := range o.Firewalls {
		apply := p.firewalls[wanted.Firewall].applyAction(serverResource(s.ID))
		apply.locks = ref("server", s.ID)
		apply.related = ref("firewall", wanted.Firewall)
		attachments = append(attachments, apply)
	}
	for _, id := range o.Volumes {
		attachments = append(attachments, c.attachVolumeAction(p, p.volumes[id], s))
	}

	for _, j := range attachments {
		j.after = after
		j.duration = c.scaled(attachLag)
		attach := j.work
		j.work = func() error {
			if s.creationFailed {
				return errNotCreated
			}
			return attach()
		}
		next = append(next, c.startAction(r, j))
	}
	return next
}

func (c *Cloud) newServer(p *project, o serverRequest) (*server, response) {
	refusal := serverKind().check(p, o.Name, o.Labels, nil)
	if refusal.refused() {
		return nil, refusal
	}
	t := c.serverType(o.Type)
	if t == nil {
		return nil, invalid("server_type", fmt.Sprintf("server type %s not found", o.Type))
	}
	source, imageFound := find(p.images(), func(i *image) bool {
		return o.Image.matches(i.ID, i.name()) && i.Architecture == t.Architecture
	})
	location, locationFound := findLocation(cmp.Or(o.Location, "nbg1"))
	switch {
	case !imageFound:
		return nil, invalid("image", fmt.Sprintf("image %s not found", o.Image))
	case hasEnded(source.Deprecation):
		return nil, invalid("image", fmt.Sprintf("image %s is no longer available", o.Image))
	case source.Status != "available" || source.DiskSize > float32(t.Disk):
		return nil, invalid("image", "the image is not available yet, or its disk is bigger than the server type's")
	case !locationFound:
		return nil, invalid("location", fmt.Sprintf("location %s not found", o.Location))
	case !t.offeredIn(location):
		message := fmt.Sprintf("server type %s is not, or no longer, offered in %s", t.Name, location.Name)
		return nil, invalid("server_type", message)
	case len(p.publicKeys(o.SSHKeys)) != len(o.SSHKeys):
		return nil, invalid("ssh_keys", "SSH key not found")
	case len(o.UserData) > 32<<10:
		return nil, invalid("user_data", "longer than 32 KiB")
	case o.PublicNet.PrimaryIPv4 != 0 || o.PublicNet.PrimaryIPv6 != 0:
		return nil, invalid("public_net", "no such free primary IP")
	case c.soldOut[t.Name] && !c.options.SoldOutInAction:
		return nil, soldOut(t.Name)
	}

	s := &server{
		serverType: t,
		image:      source,
		Server: schema.Server{
			ID:              c.nextID(),
			Name:            o.Name,
			Status:          "initializing",
			Created:         time.Now().UTC(),
			Labels:          orEmpty(o.Labels),
			Location:        location,
			PrimaryDiskSize: t.Disk,
		},
	}
	if err := c.createMachine(p, s, o); err != nil {
		return nil, refuse("service_error", err.Error())
	}
	return s, response{}
}

// createMachine allocates a server's public addresses and creates its machine.
func (c *Cloud) createMachine(p *project, s *server, o serverRequest) (err error) {
	address := c.freeIP()
	ip := address.String()
	if trueByDefault(o.PublicNet.IPv4) {
		s.PublicNet.IPv4 = schema.ServerPublicNetIPv4{ID: c.nextID(), IP: ip, DNSPtr: "static." + ip + ".invalid"}
	}
	if trueByDefault(o.PublicNet.IPv6) {
		s.PublicNet.IPv6 = schema.ServerPublicNetIPv6{
			ID:     c.nextID(),
			IP:     ipv6Prefix(s.ID) + "/64",
			DNSPtr: []schema.ServerPublicNetIPv6DNSPtr{},
		}
	}

	provider := c.options.Provider
	if provider != nil {
		s.machine, err = provider.NewMachine(MachineConfig{
			ID:       s.ID,
			Name:     o.Name,
			Image:    s.image.name(),
			IP:       address,
			NoIPv4:   !s.hasIPv4(),
			RootKeys: p.publicKeys(o.SSHKeys),
			UserData: o.UserData,
		})
		return err
	}

	machine, err := simhost.New(simhost.Config{
		Root:           c.scratchDir(o.Name, s.ID),
		IP:             ip,
		RootKeys:       p.publicKeys(o.SSHKeys),
		UserData:       o.UserData,
		Image:          s.image.dir,
		CloudInit:      c.options.CloudInit,
		CloudInitFails: c.options.CloudInitFails,
		NoIPv4:         !s.hasIPv4(),
		NoIPv6:         !s.hasIPv6(),
		Neighbour: func(address string) *simhost.Machine {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			return p.neighbour(s.ID, address)
		},
	})
	s.machine = simulatedMachine{machine}
	return err
}

// configureServer adds a new server to its placement group, reserves its place in its networks and firewalls, and
// checks that its volumes can be attached.
func (c *Cloud) configureServer(p *project, s *server, o serverRequest) response {
	distinctVolumes := slices.Compact(slices.Sorted(slices.Values(o.Volumes)))
	switch {
	case !s.public() && len(o.Networks) == 0 && trueByDefault(o.Start):
		return invalid("public_net", "a server needs a network interface to start")
	case len(o.Volumes) > c.options.VolumesPerServer || len(distinctVolumes) != len(o.Volumes):
		return invalid("volumes", "too many, or one is named twice")
	case o.Automount:
		return automountUnsupported()
	}

	s.group = o.Group
	if o.Group != 0 {
		refusal := p.checkGroup(o.Group, s)
		if refusal.refused() {
			return refusal
		}
	}
	for _, id := range o.Networks {
		refusal := c.joinServer(p, s, attachRequest{Network: id})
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
		f.pending = append(f.pending, serverResource(s.ID))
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
	return response{}
}
