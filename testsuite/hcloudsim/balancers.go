package hcloudsim

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const balancersPerProject = 20

type balancer struct {
	schema.LoadBalancer
	Type     *balancerType `json:"load_balancer_type"`
	Services []service     `json:"services"`
	Targets  []target      `json:"targets"`
	// listeners are the running services, by port.
	listeners map[int]*listener
}

func balancerKind() kind[balancer, balancer] {
	trimmed := regexp.MustCompile(`^\S(.*\S)?$`)
	return kind[balancer, balancer]{
		name:      "load_balancer",
		view:      viewBalancer,
		validName: func(name string) bool { return shortName(name) && trimmed.MatchString(name) },
		stored:    func(p *project) map[int64]*balancer { return p.balancers },
		metadata:  func(b *balancer) (*string, *map[string]string) { return &b.Name, &b.Labels },
	}
}

func (c *Cloud) serveBalancers(routes handlers) {
	c.balancerTypes = balancerTypes()
	serveCatalogue(routes, "load_balancer_type", c.balancerTypes, func(t *balancerType) (int64, string) {
		return t.ID, t.Name
	})
	protection := func(b *balancer) *bool { return &b.Protection.Delete }
	actions := map[string]func(request, *balancer) response{
		"add_service":              balancerChange(c, "add_service", c.addService),
		"update_service":           balancerChange(c, "update_service", updateService),
		"delete_service":           balancerChange(c, "delete_service", deleteService),
		"add_target":               balancerChange(c, "add_target", c.addTarget),
		"remove_target":            balancerChange(c, "remove_target", removeTarget),
		"change_algorithm":         balancerChange(c, "change_algorithm", changeAlgorithm),
		"change_type":              balancerChange(c, "change_load_balancer_type", c.changeBalancerType),
		"enable_public_interface":  balancerSwitch(c, "enable_public_interface", enablePublicInterface),
		"disable_public_interface": balancerSwitch(c, "disable_public_interface", disablePublicInterface),
		"attach_to_network":        withBody(c.attachBalancer),
		"detach_from_network":      withBody(c.detachBalancer),
		"change_protection":        protectionHandler(c, "load_balancer", protection),
	}
	balancerKind().serve(routes, decoded(c.createBalancer), c.deleteBalancer, actions)
}

// balancerChange is balancerSwitch for an action that has a body.
func balancerChange[B any](
	c *Cloud,
	command string,
	change func(*project, *balancer, B) response,
) func(request, *balancer) response {
	return withBody(func(r request, b *balancer, body B) response {
		withoutBody := func(p *project, next *balancer) response { return change(p, next, body) }
		return balancerSwitch(c, command, withoutBody)(r, b)
	})
}

// balancerSwitch returns a handler that validates a change on a copy, and stores the copy when the action ends.
func balancerSwitch(
	c *Cloud,
	command string,
	change func(*project, *balancer) response,
) func(request, *balancer) response {
	return func(r request, b *balancer) response {
		next := *b
		next.Services = slices.Clone(b.Services)
		next.Targets = slices.Clone(b.Targets)
		refusal := change(r.project, &next)
		if refusal.refused() {
			return refusal
		}
		return c.respondAction(r, actionSpec{
			command: command,
			locks:   ref("load_balancer", b.ID),
			work: func() error {
				if err := c.listen(r.project, b, next.Services); err != nil {
					return err
				}
				b.Services = next.Services
				b.Targets = next.Targets
				b.Type = next.Type
				b.Algorithm = next.Algorithm
				b.PublicNet.Enabled = next.PublicNet.Enabled
				return nil
			},
		})
	}
}

func viewBalancer(p *project, b *balancer) balancer {
	v := *b
	v.Services = append([]service{}, b.Services...)
	v.Targets = []target{}
	v.PrivateNet = []schema.LoadBalancerPrivateNet{}
	for _, t := range b.Targets {
		v.Targets = append(v.Targets, p.viewTarget(b, t))
	}
	for _, net := range p.privateNets(b.ID) {
		v.PrivateNet = append(v.PrivateNet, schema.LoadBalancerPrivateNet{Network: net.Network, IP: net.IP})
	}
	return v
}

type balancerRequest struct {
	Name      string                        `json:"name"`
	Labels    map[string]string             `json:"labels"`
	Type      idOrName                      `json:"load_balancer_type"`
	Location  idOrName                      `json:"location"`
	Zone      string                        `json:"network_zone"`
	Network   int64                         `json:"network"`
	Public    *bool                         `json:"public_interface"`
	Algorithm *schema.LoadBalancerAlgorithm `json:"algorithm"`
	Services  []serviceFields               `json:"services"`
	Targets   []target                      `json:"targets"`
}

func (c *Cloud) createBalancer(r request, o balancerRequest) response {
	p := r.project
	t, typeFound := c.offeredBalancerType(o.Type)
	location, located := find(locations(), func(l schema.Location) bool {
		return o.Location.matches(l.ID, l.Name) || o.Zone == l.NetworkZone
	})
	refusal := balancerKind().check(p, o.Name, o.Labels, nil)
	switch {
	case refusal.refused():
		return refusal
	case !typeFound:
		return invalid("load_balancer_type", "load balancer type not found")
	case !located || o.Location != "" && o.Zone != "":
		return invalid("location", "give either a location or a network zone that exists")
	case !trueByDefault(o.Public) && o.Network == 0:
		return notInNetwork()
	case len(p.balancers) >= balancersPerProject:
		return overLimit("load_balancer_limit", "load balancer limit reached")
	}

	id := c.nextID()
	b := &balancer{
		Type:      t,
		listeners: map[int]*listener{},
		LoadBalancer: schema.LoadBalancer{
			ID:              id,
			Name:            o.Name,
			Labels:          orEmpty(o.Labels),
			Created:         time.Now().UTC(),
			Location:        location,
			IncludedTraffic: t.Prices[0].IncludedTraffic,
			PublicNet: schema.LoadBalancerPublicNet{
				Enabled: trueByDefault(o.Public),
				IPv4:    schema.LoadBalancerPublicNetIPv4{ID: c.nextID(), IP: c.freeIP().String()},
				IPv6:    schema.LoadBalancerPublicNetIPv6{ID: c.nextID(), IP: ipv6Prefix(id) + "1"},
			},
		},
	}
	refusal = c.configureBalancer(p, b, o)
	if refusal.refused() {
		p.removeBalancer(b)
		return refusal
	}
	p.balancers[id] = b
	action := c.startAction(r, actionSpec{
		command: "create_load_balancer",
		locks:   ref("load_balancer", id),
		work: func() error {
			p.connect(id)
			return c.listen(p, b, b.Services)
		},
		undo: func() { p.removeBalancer(b) },
	})
	return balancerKind().created(r, b, fieldOf("action", action))
}

// configureBalancer applies the algorithm, network, services and targets of a request, and returns the first error.
func (c *Cloud) configureBalancer(p *project, b *balancer, o balancerRequest) response {
	algorithm := cmp.Or(o.Algorithm, &schema.LoadBalancerAlgorithm{Type: "round_robin"})
	refusals := []response{changeAlgorithm(p, b, *algorithm)}
	if o.Network != 0 {
		refusals = append(refusals, p.joinBalancer(b, attachRequest{Network: o.Network}))
	}
	for _, s := range o.Services {
		refusals = append(refusals, c.addService(p, b, s))
	}
	for _, t := range o.Targets {
		refusals = append(refusals, c.addTarget(p, b, t))
	}
	refusal, _ := find(refusals, response.refused)
	return refusal
}

func (c *Cloud) deleteBalancer(r request, b *balancer) response {
	if b.Protection.Delete {
		return protected("load_balancer")
	}
	return c.respondAction(r, actionSpec{
		command: "delete_load_balancer",
		locks:   ref("load_balancer", b.ID),
		work:    noError(func() { r.project.removeBalancer(b) }),
	})
}

func (p *project) removeBalancer(b *balancer) {
	delete(p.balancers, b.ID)
	for _, n := range p.networks {
		delete(n.members, b.ID)
	}
	for _, l := range b.listeners {
		l.stop()
	}
}

func changeAlgorithm(_ *project, b *balancer, algorithm schema.LoadBalancerAlgorithm) response {
	if algorithm.Type != "round_robin" && algorithm.Type != "least_connections" {
		return invalid("algorithm", "must be round_robin or least_connections")
	}
	b.Algorithm = algorithm
	return response{}
}

func (c *Cloud) changeBalancerType(p *project, b *balancer, o balancerRequest) response {
	t, found := c.offeredBalancerType(o.Type)
	switch {
	case !found:
		return invalid("load_balancer_type", "load balancer type not found")
	case len(b.Services) > t.MaxServices || len(p.backends(b)) > t.MaxTargets:
		return refuse("invalid_load_balancer_type", "the type does not fit the load balancer")
	}
	b.Type = t
	return response{}
}

func enablePublicInterface(_ *project, b *balancer) response {
	b.PublicNet.Enabled = true
	return response{}
}

func disablePublicInterface(p *project, b *balancer) response {
	switch {
	case len(p.networksOf(b.ID)) == 0:
		return notInNetwork()
	case slices.ContainsFunc(b.Targets, func(t target) bool { return !t.Private }):
		return refuse("targets_without_use_private_ip", "the load balancer has targets that use their public IP")
	}
	b.PublicNet.Enabled = false
	return response{}
}
