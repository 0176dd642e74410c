package spec

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// addNetwork comes before the servers, which are given its subnets.
func (l *loader) addNetwork() {
	written := l.file.Hetzner.Network
	if !written.Valid {
		return
	}
	network := &desired.HetznerNetwork{Range: written.V.Range.V.prefix, NAT: written.V.NAT.V}
	if network.Range.Bits() > 24 {
		l.problems.Add(written.V.Range.At(), "%s is too small for a network; make it /24 or larger", network.Range)
	}
	for _, entry := range written.V.Subnets {
		subnet := entry.V.V.prefix
		switch {
		case !entry.V.IsSet():
			l.problems.Add(entry.At, "subnet %s has no range; give it one within %s", entry.Key, network.Range)
		case !entry.V.Valid:
		case !within(subnet, network.Range):
			l.problems.Add(entry.V.At(), "%s is outside the network's range of %s; choose a part of that", subnet, network.Range)
		case slices.ContainsFunc(network.Subnets, subnet.Overlaps):
			l.problems.Add(entry.V.At(), "%s overlaps an earlier subnet; choose another part of %s", subnet, network.Range)
		}
		network.Subnets = append(network.Subnets, subnet)
	}
	// The rest of the range stays free, for the routes of a pod network.
	if len(network.Subnets) == 0 {
		network.Subnets = []netip.Prefix{netip.PrefixFrom(network.Range.Addr(), 24)}
	}
	l.spec.Desired.Hetzner.Network = network
}

func (l *loader) joinNetwork(m member, merged traits, order *desired.HetznerServer) {
	network, subnets := l.spec.Desired.Hetzner.Network, l.file.Hetzner.Network.V.Subnets.Keys()
	if network == nil {
		if !l.file.Hetzner.Network.IsSet() && (order.PrivateOnly || merged.Subnet.IsSet()) {
			l.problems.Add(cmp.Or(merged.Subnet.At(), merged.PublicIP.At()), "this needs a private network; add hetzner.network, such as 10.0.0.0/16")
		}
		return
	}
	l.needLocation(m, merged, "is in a private network")
	network.Location, order.Subnet = cmp.Or(network.Location, order.Location), network.Subnets[0]
	i := slices.Index(subnets, merged.Subnet.V)
	if i >= 0 {
		order.Subnet = network.Subnets[i]
	} else if merged.Subnet.Valid {
		l.problems.Add(merged.Subnet.At(), "unknown subnet %q%s", merged.Subnet.V, hintOr(merged.Subnet.V, subnets, "define it under hetzner.network.subnets"))
	}
}

// chooseRoute settles how a host is reached, given its bastion and whether it has a public address.
func (l *loader) chooseRoute(m member, merged traits, host *desired.Host) {
	settings, network := &host.SSH, l.spec.Desired.Hetzner.Network
	if settings.Bastion != nil && settings.Bastion.Server == host.Name {
		settings.Bastion = nil
	}
	if host.Hetzner == nil || network == nil {
		return
	}
	if host.Hetzner.PrivateOnly && !merged.SSH.Bastion.IsSet() && !settings.PrivateIP && network.NAT != "" && network.NAT != host.Name {
		settings.Bastion = &desired.Bastion{Server: network.NAT}
	}
	if host.Hetzner.PrivateOnly && settings.Bastion == nil && !settings.PrivateIP {
		l.problems.Add(merged.PublicIP.At(), "%s has no public address, and nothing to be reached through; set hetzner.network.nat or ssh.bastion or, if the worker is in the network, ssh.ip: private", m.subject())
	}
	settings.PrivateIP = settings.PrivateIP || host.Hetzner.PrivateOnly
}

// linkGateways checks the servers that others depend on to be reached, or to reach out.
func (l *loader) linkGateways(members []member, merged []traits) {
	p := &l.spec.Desired
	names := p.ServerNames()
	find := func(name optional[string]) *desired.Server {
		i := slices.Index(names, name.V)
		if i >= 0 {
			return &p.Servers[i]
		}
		l.problems.Add(name.At(), "unknown server %q%s", name.V, text.Suggest(name.V, names))
		return nil
	}
	name := l.file.Hetzner.Network.V.NAT
	if name.Valid {
		nat := find(name)
		if nat != nil && (nat.Hetzner == nil || nat.Hetzner.PrivateOnly) {
			l.problems.Add(name.At(), "%s cannot carry the others' traffic; name a Hetzner server that has a public address", name.V)
		}
	}
	for i := range members {
		host, name := &p.Servers[i].Host, merged[i].SSH.Bastion.V.Server.Over(l.file.Hetzner.Network.V.NAT)
		if host.SSH.Bastion == nil || host.SSH.Bastion.Server == "" {
			continue
		}
		bastion := find(name)
		switch {
		case bastion == nil:
		case bastion.SSH.Bastion != nil:
			l.problems.Add(name.At(), "%s is itself behind a bastion, and Slipway makes only one jump; give it bastion: {}", bastion.Name)
		case host.Hetzner != nil && bastion.Hetzner != nil && p.Hetzner.Network != nil && !merged[i].SSH.IP.IsSet() && l.options.PrivateIP == nil:
			host.SSH.PrivateIP = true
		}
	}
	if p.Hetzner.Network != nil && p.Hetzner.Network.Location == "" {
		p.Hetzner.Network = nil
	}
}

func (l *loader) addFloatingIPs() {
	p := &l.spec.Desired
	for _, entry := range l.file.FloatingIPs {
		l.checkName("floating IP", entry.Key, entry.At, new(label))
		ip := desired.HetznerFloatingIP{
			Name: entry.Key, Type: string(entry.V.Type.Or("ipv4")), Location: string(entry.V.Location.V), Protect: entry.V.Protect.V,
		}
		ip.RenamedFrom = l.formerIPName(entry.V.RenamedFrom)
		for _, holder := range l.holders(entry.V) {
			if holder.Hetzner == nil || holder.Hetzner.PrivateOnly {
				l.problems.Add(entry.At, "%s cannot hold floating IP %s; choose Hetzner servers that have a public address", holder.Name, entry.Key)
				continue
			}
			ip.Location = cmp.Or(ip.Location, holder.Hetzner.Location)
			if !slices.Contains(ip.Servers, holder.Name) {
				ip.Servers = append(ip.Servers, holder.Name)
			}
		}
		ip.Location = cmp.Or(ip.Location, string(l.file.Hetzner.Location.V))
		if ip.Location == "" {
			l.problems.Add(entry.At, "floating IP %s has no location; add one here, or set hetzner.location", entry.Key)
		}
		p.Hetzner.FloatingIPs = append(p.Hetzner.FloatingIPs, ip)
	}
}

func (l *loader) formerIPName(written optional[label]) string {
	name := string(written.V)
	claimed := func(ip desired.HetznerFloatingIP) bool { return ip.RenamedFrom == name }
	switch {
	case !written.Valid:
	case slices.Contains(l.file.FloatingIPs.Keys(), name):
		l.problems.Add(written.At(), "this floating IP is renamed from a name that is still in the spec; remove the old one")
	case slices.ContainsFunc(l.spec.Desired.Hetzner.FloatingIPs, claimed):
		l.problems.Add(written.At(), "two floating IPs are renamed from %s; only one can have its address", name)
	}
	return name
}

func (l *loader) holders(ip floatingIP) (holders []desired.Server) {
	p := &l.spec.Desired
	names := p.ServerNames()
	for _, name := range append([]optional[string]{ip.Server}, ip.Servers...) {
		i := slices.Index(names, name.V)
		if i >= 0 {
			holders = append(holders, p.Servers[i])
		} else if name.Valid {
			l.problems.Add(name.At(), "unknown server %q%s", name.V, text.Suggest(name.V, names))
		}
	}
	pools := l.file.Pools.Keys()
	if ip.Pool.Valid && !slices.Contains(pools, ip.Pool.V) {
		l.problems.Add(ip.Pool.At(), "unknown pool %q%s", ip.Pool.V, text.Suggest(ip.Pool.V, pools))
	}
	for _, server := range p.Servers {
		if ip.Pool.Valid && server.Pool == ip.Pool.V {
			holders = append(holders, server)
		}
	}
	return holders
}
