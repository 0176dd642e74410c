package servers

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// defaultSubnetBits is the size of the subnet of a network that names none, and so the smallest size of a network.
const defaultSubnetBits = 24

func convertNetwork(
	section document.Value[schema.HetznerNetwork], problems *document.Problems,
) *desired.HetznerNetwork {
	if !section.Valid {
		return nil
	}
	network := &desired.HetznerNetwork{Range: section.V.Range.V.Prefix, NAT: section.V.NAT.V}
	if network.Range.Bits() > defaultSubnetBits {
		problems.Add(section.V.Range.At(), "%s is too small for a network; make it /24 or larger", network.Range)
	}

	for _, entry := range section.V.Subnets {
		written := entry.V
		subnet := written.V.Prefix
		switch {
		case !written.IsSet():
			problems.Add(entry.At, "subnet %s has no range; give it one within %s", entry.Key, network.Range)
		case !written.Valid:
		case !written.V.IsWithin(network.Range):
			problems.Add(written.At(), "%s is outside the network's range of %s; choose a part of that",
				subnet, network.Range)
		case slices.ContainsFunc(network.Subnets, subnet.Overlaps):
			problems.Add(written.At(), "%s overlaps an earlier subnet; choose another part of %s", subnet, network.Range)
		}
		network.Subnets = append(network.Subnets, subnet)
	}

	// The rest of the range stays free for the routes of a pod network.
	if len(network.Subnets) == 0 {
		network.Subnets = []netip.Prefix{netip.PrefixFrom(network.Range.Addr(), defaultSubnetBits)}
	}
	return network
}

// attachToNetwork gives a server its subnet. The first server also gives the network its location.
func (b *hetznerBuilder) attachToNetwork(m *Member, server *desired.HetznerServer) {
	section := b.File.Hetzner.Network
	network := b.cluster.Hetzner.Network
	subnet := m.Traits.Subnet
	if network == nil {
		needsNetwork := server.PrivateOnly || subnet.IsSet()
		if needsNetwork && !section.IsSet() {
			at := cmp.Or(subnet.At(), m.Traits.PublicIP.At())
			b.Problems.Add(at, "this needs a private network; add hetzner.network, such as 10.0.0.0/16")
		}
		return
	}

	b.requireLocation(m, "is in a private network")
	network.Location = cmp.Or(network.Location, server.Location)

	names := section.V.Subnets.Keys()
	index := slices.Index(names, subnet.V)
	if index < 0 && subnet.Valid {
		hint := text.SuggestOr(subnet.V, names, "define it under hetzner.network.subnets")
		b.Problems.Add(subnet.At(), "unknown subnet %q%s", subnet.V, hint)
	}
	server.Subnet = network.Subnets[max(index, 0)]
}

// finishNetwork checks the NAT server once all servers are known, and drops a network that has no servers.
func (b *hetznerBuilder) finishNetwork() {
	name := b.File.Hetzner.Network.V.NAT
	if name.Valid && b.cluster.ImageToBuild == "" {
		nat := findServer(b.cluster, name, b.Problems)
		if nat != nil && !hasPublicHetznerAddress(nat) {
			b.Problems.Add(name.At(), "%s cannot be the NAT server; name a Hetzner server that has a public address",
				name.V)
		}
	}

	network := b.cluster.Hetzner.Network
	if network != nil && network.Location == "" {
		b.cluster.Hetzner.Network = nil
	}
}

func hasPublicHetznerAddress(server *desired.Server) bool {
	return server.Hetzner != nil && !server.Hetzner.PrivateOnly
}
