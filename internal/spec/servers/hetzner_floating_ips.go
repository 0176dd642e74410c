package servers

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

func addFloatingIPs(in *source.Input, cluster *desired.Cluster) {
	formerNames := map[string]bool{}
	for _, entry := range in.File.FloatingIPs {
		ip := convertFloatingIP(in, cluster, entry)
		cluster.Hetzner.FloatingIPs = append(cluster.Hetzner.FloatingIPs, ip)

		renamed := entry.V.RenamedFrom
		switch {
		case !renamed.Valid:
		case in.File.FloatingIPs.Has(ip.RenamedFrom):
			in.Problems.Add(renamed.At(),
				"this floating IP is renamed from a name that is still in the spec; remove the old one")
		case formerNames[ip.RenamedFrom]:
			in.Problems.Add(renamed.At(), "two floating IPs are renamed from %s; only one can have its address",
				ip.RenamedFrom)
		}
		formerNames[ip.RenamedFrom] = true
	}
}

// convertFloatingIP takes the location from the entry, or else from its first server, or else from hetzner.location.
func convertFloatingIP(
	in *source.Input, cluster *desired.Cluster, entry document.Entry[schema.HetznerFloatingIP],
) desired.HetznerFloatingIP {
	schema.ParseKey[schema.DNSLabel]("floating IP", entry.Key, entry.At, in.Problems)
	section := entry.V
	ip := desired.HetznerFloatingIP{
		Name:        entry.Key,
		Type:        string(section.Type.Or("ipv4")),
		Location:    string(section.Location.V),
		Protect:     section.Protect.V,
		RenamedFrom: string(section.RenamedFrom.V),
	}

	for _, server := range floatingIPServers(in, cluster, section) {
		if !hasPublicHetznerAddress(server) {
			in.Problems.Add(entry.At, "%s cannot hold floating IP %s; choose Hetzner servers that have a public address",
				server.Name, entry.Key)
			continue
		}
		ip.Location = cmp.Or(ip.Location, server.Hetzner.Location)
		if !slices.Contains(ip.Servers, server.Name) {
			ip.Servers = append(ip.Servers, server.Name)
		}
	}

	ip.Location = cmp.Or(ip.Location, string(in.File.Hetzner.Location.V))
	if ip.Location == "" {
		in.Problems.Add(entry.At, "floating IP %s has no location; add one here, or set hetzner.location", entry.Key)
	}
	return ip
}

// floatingIPServers returns the servers that the keys server, servers and pool select, in that order.
func floatingIPServers(in *source.Input, cluster *desired.Cluster, section schema.HetznerFloatingIP) []*desired.Server {
	var selected []*desired.Server
	for _, name := range append([]document.Value[string]{section.Server}, section.Servers...) {
		if !name.Valid {
			continue
		}
		server := findServer(cluster, name, in.Problems)
		if server != nil {
			selected = append(selected, server)
		}
	}

	pool := section.Pool
	if !pool.Valid {
		return selected
	}
	if !in.File.Pools.Has(pool.V) {
		in.Problems.Add(pool.At(), "unknown pool %q%s", pool.V, text.Suggest(pool.V, in.File.Pools.Keys()))
	}
	for i, server := range cluster.Servers {
		if server.Pool == pool.V {
			selected = append(selected, &cluster.Servers[i])
		}
	}
	return selected
}
