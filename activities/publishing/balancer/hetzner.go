package balancer

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// hetzner is a Hetzner load balancer.
type hetzner struct {
	order publish.BalancerRequest
	api   credentials.Project
	// found is nil while there is no balancer.
	found *hcloud.LoadBalancer
	// The rest is what goal has looked up. network is nil for public targets.
	kind     *hcloud.LoadBalancerType
	location string
	network  *hcloud.Network
	service  hcloud.LoadBalancerService
}

func (h *hetzner) read(ctx context.Context) (*publish.BalancerConfig, error) {
	var found *hcloud.LoadBalancer
	var err error
	id, _ := strconv.ParseInt(h.order.ID, 10, 64) // With none, the name decides.
	if id != 0 {
		found, _, err = h.api.LoadBalancer.GetByID(ctx, id)
	}
	// What has the name of one that is gone may be its successor.
	if err == nil && found == nil && (id == 0 || !h.order.Delete) {
		found, _, err = h.api.LoadBalancer.GetByName(ctx, h.order.Balancer.Name)
	}
	if err != nil || found == nil {
		return nil, h.api.Classify("reading it", err)
	}
	if err := publish.CheckOwnership(h.order.Owner, found.Labels, "load_balancer.name"); err != nil {
		return nil, clash{err}
	}
	h.found = found
	if h.order.Delete {
		return &publish.BalancerConfig{}, nil
	}
	if err := h.lookUpMembers(ctx); err != nil {
		return nil, err
	}
	if err := h.lookUpNetwork(ctx); err != nil {
		return nil, err
	}
	actual := &publish.BalancerConfig{Backends: h.backends(), Settings: publish.BalancerSettings{
		Name: found.Name, Type: found.LoadBalancerType.Name, Algorithm: string(found.Algorithm.Type), Epoch: publish.Epoch(found.Labels),
		Disabled: !found.PublicNet.Enabled, Detached: h.order.Balancer.Hetzner.Private && !h.attached(),
	}}
	for _, service := range found.Services {
		actual.Listeners = append(actual.Listeners, listenerOf(service))
	}
	return actual, nil
}

func (h *hetzner) attached() bool {
	return h.network != nil && slices.ContainsFunc(h.found.PrivateNet, func(n hcloud.LoadBalancerPrivateNet) bool { return n.Network.ID == h.network.ID })
}

func (h *hetzner) lookUpNetwork(ctx context.Context) error {
	if !h.order.Balancer.Hetzner.Private || h.order.CreateOnly {
		return nil
	}
	networks, err := h.api.Network.AllWithOpts(ctx, hcloud.NetworkListOpts{ListOpts: h.api.ListOwned()})
	if len(networks) > 0 {
		h.network = slices.MaxFunc(networks, func(a, b *hcloud.Network) int { return cmp.Compare(a.ID, b.ID) })
	}
	return h.api.Classify("looking for the cluster's network", err)
}

// lookUpMembers finds the servers in the project of a token that is not the cluster's.
func (h *hetzner) lookUpMembers(ctx context.Context) error {
	if h.order.Balancer.Hetzner.Token == "" || len(h.order.Members) == 0 {
		return nil
	}
	all, err := h.api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: hetznerapi.ListAll()})
	if err != nil {
		return h.api.Classify("listing the project's servers", err)
	}
	h.order.Members = slices.Clone(h.order.Members)
	for i, member := range h.order.Members {
		ip := net.ParseIP(member.Address)
		at := slices.IndexFunc(all, func(s *hcloud.Server) bool { return s.ID == member.ID || ip != nil && s.PublicNet.IPv4.IP.Equal(ip) })
		if at >= 0 {
			h.order.Members[i].ID = all[at].ID
		} else if ip != nil && member.Membership == publish.Included {
			return credentials.Refuse("%s (%s) is no server in the project of load_balancer.token, and Hetzner's balancers take no foreign address; use provider nginx",
				member.Server, member.Address)
		}
	}
	return nil
}

func (h *hetzner) goal(ctx context.Context) (goal publish.BalancerGoal, err error) {
	if h.found == nil {
		err = h.lookUpMembers(ctx)
		if err == nil {
			err = h.lookUpNetwork(ctx)
		}
	}
	if err == nil {
		err = h.lookUpType(ctx)
	}
	if err == nil {
		h.service, err = h.wantedService(ctx)
	}
	if err != nil {
		return goal, err
	}
	wanted := h.order.Balancer
	count := len(h.order.Members)
	if count > h.kind.MaxTargets {
		return goal, credentials.Refuse("type %s takes %d targets, and there are %d instances; set a larger load_balancer.type, or use provider nginx", h.kind.Name, h.kind.MaxTargets, count)
	}
	goal = h.order.Goal(func(member publish.Member) string {
		if publish.IsPlaceholder(member.Address) {
			return member.Address
		}
		return serverTarget(member.ID)
	})
	goal.Settings = publish.BalancerSettings{Name: wanted.Name, Type: h.kind.Name, Algorithm: wanted.Algorithm, Epoch: h.order.Owner.Epoch}
	goal.NeedsNetwork = wanted.Hetzner.Private
	goal.Listener, goal.MaxListeners, goal.MaxBackends = listenerOf(h.service), h.kind.MaxServices, h.kind.MaxTargets
	return goal, nil
}

func (h *hetzner) lookUpType(ctx context.Context) error {
	wanted := h.order.Balancer.Hetzner
	h.location = wanted.Location
	if h.found != nil {
		h.location, h.kind = h.found.Location.Name, h.found.LoadBalancerType
		if h.kind.Name == wanted.Type {
			return nil
		}
	}
	kinds, err := h.api.LoadBalancerType.AllWithOpts(ctx, hcloud.LoadBalancerTypeListOpts{ListOpts: hetznerapi.ListAll()})
	if err != nil {
		return h.api.Classify("listing the types", err)
	}
	var names, locations []string
	for _, kind := range kinds {
		names = append(names, kind.Name)
	}
	at := slices.Index(names, wanted.Type)
	if at < 0 {
		return credentials.Refuse("Hetzner has no load_balancer.type %q%s", wanted.Type, text.Suggest(wanted.Type, names))
	}
	h.kind = kinds[at]
	for _, price := range h.kind.Pricings {
		locations = append(locations, price.Location.Name)
	}
	if h.location != "" && len(locations) > 0 && !slices.Contains(locations, h.location) {
		return credentials.Refuse("Hetzner has no %s in location %q%s", wanted.Type, h.location, text.Suggest(h.location, locations))
	}
	return nil
}

func serverTarget(id int64) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf("server %d", id)
}

func (h *hetzner) backend(target hcloud.LoadBalancerTarget) publish.Backend {
	backend := publish.Backend{Target: string(target.Type), Private: target.UsePrivateIP}
	switch {
	case target.Server != nil:
		backend.Target = serverTarget(target.Server.Server.ID)
		at := slices.IndexFunc(h.order.Members, func(m publish.Member) bool { return m.ID == target.Server.Server.ID })
		if at >= 0 {
			backend.Server = h.order.Members[at].Server
		}
	case target.LabelSelector != nil:
		backend.Target = "selector " + target.LabelSelector.Selector
	case target.IP != nil:
		backend.Target = "address " + target.IP.IP
	}
	return backend
}

func (h *hetzner) backends() (backends []publish.Backend) {
	for _, target := range h.found.Targets {
		backends = append(backends, h.backend(target))
	}
	return backends
}

// targetsWith returns the servers that the listener's own check has in one of these states.
func (h *hetzner) targetsWith(states ...hcloud.LoadBalancerTargetHealthStatusStatus) (names []string) {
	for _, target := range h.found.Targets {
		state := hcloud.LoadBalancerTargetHealthStatusStatusUnknown
		for _, health := range target.HealthStatus {
			if health.ListenPort == h.order.Balancer.Port {
				state = health.Status
			}
		}
		server := h.backend(target).Server
		if server != "" && slices.Contains(states, state) {
			names = append(names, server)
		}
	}
	return names
}

func (h *hetzner) describe(outcome *publish.Outcome) {
	if h.found == nil {
		return
	}
	outcome.ID, outcome.Servers, outcome.Addresses = strconv.FormatInt(h.found.ID, 10), servers(h.backends()), nil
	outcome.FailingChecks = h.targetsWith(hcloud.LoadBalancerTargetHealthStatusStatusUnknown, hcloud.LoadBalancerTargetHealthStatusStatusUnhealthy)
	for _, ip := range []net.IP{h.found.PublicNet.IPv4.IP, h.found.PublicNet.IPv6.IP} {
		if ip != nil && !ip.IsUnspecified() {
			outcome.Addresses = append(outcome.Addresses, ip.String())
		}
	}
}

func (h *hetzner) bill() (id int64, now, wanted inventory.Money) {
	if h.found != nil {
		id, now = h.found.ID, price(h.found.LoadBalancerType, h.found.Location.Name)
	}
	if h.kind != nil {
		wanted = price(h.kind, h.location)
	}
	return id, now, wanted
}

func price(kind *hcloud.LoadBalancerType, location string) inventory.Money {
	for _, pricing := range kind.Pricings {
		if location == "" || pricing.Location.Name == location {
			return inventory.ParseMoney(pricing.Monthly.Net)
		}
	}
	return 0
}

func (h *hetzner) verify() error {
	wanted := h.order.Balancer.Hetzner
	if h.found != nil && wanted.LocationPinned && wanted.Location != h.found.Location.Name {
		return credentials.Refuse("it is in %s, and Hetzner cannot move it to %s; to have a new one made there, give it another load_balancer.name", h.found.Location.Name, wanted.Location)
	}
	return nil
}
