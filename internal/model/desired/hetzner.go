package desired

import (
	"net/netip"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

// Limits that Hetzner sets.
const (
	MaxServersPerNetwork        = 100
	MaxServersPerPlacementGroup = 10
)

// NetworkName is the name of a cluster's only network. Pass it to HetznerName for the name at Hetzner.
const NetworkName = "network"

// HetznerResources is what a cluster's Hetzner servers share.
type HetznerResources struct {
	Network     *HetznerNetwork     `json:"network,omitempty"`
	Firewalls   []HetznerFirewall   `json:"firewalls,omitempty"`
	FloatingIPs []HetznerFloatingIP `json:"floating_ips,omitempty"`
	// NodesWithoutFirewall names the Kubernetes nodes that have "firewall: none". It is not part of SpecDigest.
	NodesWithoutFirewall []string `json:"open_nodes,omitempty"`
	// UserData holds each distinct cloud-init document once, under its digest.
	UserData map[digest.Digest]string `json:"user_data,omitempty"`
	// Timeout is how long to retry while Hetzner's API does not answer.
	Timeout text.Duration `json:"timeout,omitempty"`
}

// HetznerNetwork is a private network.
type HetznerNetwork struct {
	Range   netip.Prefix   `json:"range"`
	Subnets []netip.Prefix `json:"subnets"`
	// Location is that of one of the servers. It determines the network zone.
	Location string `json:"location"`
	// NAT names the server through which servers without a public address reach the internet.
	NAT string `json:"nat,omitempty"`
}

// Gateway returns the address of Hetzner's router, which is the first in the range.
func (n *HetznerNetwork) Gateway() netip.Addr { return n.Range.Addr().Next() }

// HetznerFloatingIP is an address that can move between servers.
type HetznerFloatingIP struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Location string `json:"location"`
	// Servers are all configured to accept the address. It is assigned to the first, unless one of them has it already.
	Servers     []string `json:"servers,omitempty"`
	Protect     bool     `json:"protect,omitempty"`
	RenamedFrom string   `json:"renamed_from,omitempty"`
}

// HetznerServer holds the settings with which a server is created.
type HetznerServer struct {
	Type string `json:"type"`
	// FallbackTypes are tried in order if Type is sold out.
	FallbackTypes []string `json:"fallbacks,omitempty"`
	Image         string   `json:"image"`
	// IsGoldenImage is true if Image is one that the spec builds, and not one of Hetzner's.
	IsGoldenImage bool   `json:"golden,omitempty"`
	Location      string `json:"location,omitempty"`
	// PrivateOnly is true for a server without a public address.
	PrivateOnly    bool         `json:"private_only,omitempty"`
	Subnet         netip.Prefix `json:"subnet,omitzero"`
	Firewall       string       `json:"firewall,omitempty"`
	PlacementGroup string       `json:"placement_group,omitempty"`
	// UserData is a key of HetznerResources.UserData.
	UserData digest.Digest   `json:"user_data,omitempty"`
	Volumes  []HetznerVolume `json:"volumes,omitempty"`
}

// Types returns the server type, followed by its fallbacks.
func (h *HetznerServer) Types() []string { return append([]string{h.Type}, h.FallbackTypes...) }

// HetznerVolume is a block device that is kept when its server is replaced.
type HetznerVolume struct {
	Name        string `json:"name"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	// Size is in GB.
	Size int `json:"size"`
	// Mount is empty for a volume that is only attached. Format is then empty too, unless the spec gives one.
	Mount   string `json:"mount,omitempty"`
	Format  string `json:"format,omitempty"`
	Protect bool   `json:"protect,omitempty"`
}

// HetznerName returns the name that a cluster's resource has at Hetzner.
func HetznerName(cluster, name string) string { return cluster + "-" + name }

// VolumeName returns the name of a server's volume within the cluster. Pass it to HetznerName for the name at Hetzner.
func VolumeName(server, volume string) string { return server + "-" + volume }

// ImageBuilderName returns the name of the temporary server on which an image is built.
func ImageBuilderName(image string) string { return "image-" + image }

// UsesHetzner reports whether the cluster has a Hetzner server or a floating IP.
func (c *Cluster) UsesHetzner() bool {
	isAtHetzner := func(server Server) bool { return server.Hetzner != nil }
	return len(c.Hetzner.FloatingIPs) > 0 || slices.ContainsFunc(c.Servers, isAtHetzner)
}

// ProtectedServicePrefix marks a service in the result of ProtectedNames. No name at Hetzner has a colon.
const ProtectedServicePrefix = "service:"

// ProtectedNames returns the names at Hetzner of the protected floating IPs and volumes, followed by the names of the
// protected services. A renamed floating IP is protected under both of its names.
func (c *Cluster) ProtectedNames() []string {
	var names []string
	for _, ip := range c.Hetzner.FloatingIPs {
		if !ip.Protect {
			continue
		}
		names = append(names, HetznerName(c.Name, ip.Name))
		if ip.RenamedFrom != "" {
			names = append(names, HetznerName(c.Name, ip.RenamedFrom))
		}
	}

	for _, server := range c.Servers {
		if server.Hetzner == nil {
			continue
		}
		for _, volume := range server.Hetzner.Volumes {
			if volume.Protect {
				names = append(names, HetznerName(c.Name, VolumeName(server.Name, volume.Name)))
			}
		}
	}

	for _, service := range c.Services.ProtectedNames() {
		names = append(names, ProtectedServicePrefix+service)
	}
	return names
}

// IsPrivateRange reports whether all of a range lies in one of the private IPv4 blocks of RFC 1918.
func IsPrivateRange(addresses netip.Prefix) bool {
	return slices.ContainsFunc([]string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}, func(written string) bool {
		block := netip.MustParsePrefix(written)
		return block.Contains(addresses.Addr()) && addresses.Bits() >= block.Bits()
	})
}
