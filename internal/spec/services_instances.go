package spec

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

func (b *serviceBuilder) addInstances() {
	chosen := b.Instances.V
	if !chosen.Servers.IsSet() && !chosen.Pool.IsSet() && !chosen.Role.IsSet() && len(chosen.Labels) == 0 {
		b.problems.Add(cmp.Or(b.Instances.At(), b.at), "service %s selects no servers; add instances with servers, pool, role or labels", b.planned.Name)
		return
	}
	listed, faults := b.listedInstances(), len(b.problems.List())
	pools := b.file.Pools.Keys()
	if chosen.Pool.Valid && !slices.Contains(pools, chosen.Pool.V) {
		b.problems.Add(chosen.Pool.At(), "unknown pool %q%s", chosen.Pool.V, hintOr(chosen.Pool.V, pools, "define it under pools"))
	}
	for _, server := range b.spec.Desired.Servers {
		use, isListed := listed[server.Name]
		if chosen.Servers.IsSet() && !isListed || !chosen.matches(server.Host) {
			continue
		}
		number := use.Port.Over(b.Port)
		if !number.IsSet() {
			b.problems.Add(b.at, "service %s has no port; add one", b.planned.Name)
		}
		b.planned.Instances = append(b.planned.Instances, desired.Instance{Server: server.Name, Port: int(number.V), Private: b.usesPrivate(server.Host)})
	}
	slices.SortFunc(b.planned.Instances, func(a, b desired.Instance) int { return cmp.Compare(a.Server, b.Server) })
	// A pool may be scaled to nothing. Any other empty choice is a slip, and would withdraw the service.
	scaledDown := chosen.Pool.Valid && !slices.ContainsFunc(b.spec.Desired.Servers, func(s desired.Server) bool { return s.Pool == chosen.Pool.V })
	if len(b.planned.Instances) == 0 && !scaledDown && len(listed) == len(chosen.Servers.V) && faults == len(b.problems.List()) {
		b.problems.Add(b.Instances.At(), "no server matches all that the instances of %s ask for; check them against the servers' pools, roles and labels", b.planned.Name)
	}
}

func (s instancesSection) matches(host desired.Host) bool {
	return (!s.Pool.Valid || s.Pool.V == host.Pool) && (!s.Role.Valid || string(s.Role.V) == host.Role) &&
		!slices.ContainsFunc(s.Labels, func(label document.Entry[labelValue]) bool {
			value, has := host.Labels[label.Key]
			return !has || value != string(label.V)
		})
}

func (b *serviceBuilder) listedInstances() map[string]instanceUse {
	listed := map[string]instanceUse{}
	for _, use := range b.Instances.V.Servers.V {
		if _, twice := listed[use.Name.V]; twice {
			b.problems.Add(use.Name.At(), "%s stands twice in this list; keep one", use.Name.V)
		} else if b.knows(use.Name) {
			listed[use.Name.V] = use
		}
	}
	return listed
}

func (b *serviceBuilder) knows(server optional[string]) bool {
	if b.hosts[server.V] == nil {
		b.problems.Add(server.At(), "unknown server %q%s", server.V, hintOr(server.V, b.spec.Desired.ServerNames(), "define it under servers"))
	}
	return b.hosts[server.V] != nil
}

func (b *serviceBuilder) hasPrivateAddress(host desired.Host) bool {
	return host.PrivateAddress != "" || host.Hetzner != nil && b.spec.Desired.Hetzner.Network != nil
}

// usesPrivate prefers the cluster's network wherever the balancer is on it too.
func (b *serviceBuilder) usesPrivate(host desired.Host) bool {
	ip := b.Instances.V.IP
	if ip.Valid {
		if ip.V == "private" && !b.hasPrivateAddress(host) {
			b.problems.Add(ip.At(), "not every instance has a private address; set hetzner.network, give existing hosts a private_address, or remove this")
		}
		return ip.V == "private"
	}
	if host.Hetzner == nil || b.spec.Desired.Hetzner.Network == nil {
		return false
	}
	outside := slices.ContainsFunc(b.planned.NginxServers, func(edge string) bool { return b.hosts[edge].Hetzner == nil })
	return host.Hetzner.PrivateOnly || b.Balancer.Valid && !outside && !b.Balancer.V.Token.IsSet()
}

func (b *serviceBuilder) addEdges() {
	for _, server := range b.Balancer.V.Servers.V {
		if b.knows(server) {
			b.planned.NginxServers = append(b.planned.NginxServers, server.V)
		}
	}
	slices.Sort(b.planned.NginxServers)
	b.planned.NginxServers = slices.Compact(b.planned.NginxServers)
	if len(b.planned.NginxServers) > maxEdges {
		b.problems.Add(b.Balancer.V.Servers.At(), "over the limit of %d servers for one balancer; remove some", maxEdges)
	}
}
