package desired

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

// Hetzner's own limits.
const (
	MaxServersPerNetwork        = 100
	MaxServersPerPlacementGroup = 10
)

// HetznerResources is what a cluster's Hetzner servers share.
type HetznerResources struct {
	Network     *HetznerNetwork     `json:"network,omitempty"`
	Firewalls   []HetznerFirewall   `json:"firewalls,omitempty"`
	FloatingIPs []HetznerFloatingIP `json:"floating_ips,omitempty"`
	// NodesWithoutFirewall names the Kubernetes nodes of which the spec says firewall: none. The spec's digest leaves it out.
	NodesWithoutFirewall []string `json:"open_nodes,omitempty"`
	// UserData holds each distinct document once, under its digest.
	UserData map[digest.Digest]string `json:"user_data,omitempty"`
	// Timeout is how long to keep trying while the API does not answer.
	Timeout text.Duration `json:"timeout,omitempty"`
}

// NetworkName is the name of a cluster's one network, before the cluster's is put in front.
const NetworkName = "network"

// HetznerNetwork is a private network.
type HetznerNetwork struct {
	Range   netip.Prefix   `json:"range"`
	Subnets []netip.Prefix `json:"subnets"`
	// Location is any of the servers', and stands for the network zone.
	Location string `json:"location"`
	// NAT names the server through which those without a public address reach the internet.
	NAT string `json:"nat,omitempty"`
}

// Gateway is the address that Hetzner's router has.
func (n *HetznerNetwork) Gateway() netip.Addr { return n.Range.Addr().Next() }

// HetznerFirewall is named after the part of the spec that has its rules.
type HetznerFirewall struct {
	Name  string                `json:"name"`
	Rules []HetznerFirewallRule `json:"rules"`
}

// HetznerFirewallRule lets traffic pass.
type HetznerFirewallRule struct {
	Outbound bool   `json:"outbound,omitempty"`
	Protocol string `json:"protocol"`
	// FromPort and ToPort are zero for protocols that have no ports.
	FromPort int `json:"from_port,omitempty"`
	ToPort   int `json:"to_port,omitempty"`
	// Peers are the sources or the destinations, sorted.
	Peers       []netip.Prefix `json:"peers"`
	Description string         `json:"description,omitempty"`
}

// Ports returns the rule's port or range as Hetzner writes it.
func (r HetznerFirewallRule) Ports() string {
	switch r.FromPort {
	case 0:
		return ""
	case r.ToPort:
		return strconv.Itoa(r.FromPort)
	}
	return fmt.Sprintf("%d-%d", r.FromPort, r.ToPort)
}

// Anywhere returns all of IPv4 and IPv6.
func Anywhere() []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}

// String has all that there is to a rule, so rules can be compared by it.
func (r HetznerFirewallRule) String() string {
	peers, direction := []string{"anywhere"}, "from"
	if !slices.Equal(r.Peers, Anywhere()) {
		peers = nil
		for _, peer := range r.Peers {
			peers = append(peers, peer.String())
		}
	}
	if r.Outbound {
		direction = "to"
	}
	line := strings.TrimSpace(r.Protocol+" "+r.Ports()) + " " + direction + " " + strings.Join(peers, ", ")
	if r.Description != "" {
		line += " " + strconv.Quote(r.Description)
	}
	return line
}

// HetznerFloatingIP is an address that any of some servers may hold.
type HetznerFloatingIP struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Location string `json:"location"`
	// Servers are all configured for it. The first gets it if none of them has it.
	Servers []string `json:"servers,omitempty"`
	Protect bool     `json:"protect,omitempty"`
	// RenamedFrom is its former name in the spec.
	RenamedFrom string `json:"renamed_from,omitempty"`
}

// HetznerServer is what to order.
type HetznerServer struct {
	Type string `json:"type"`
	// FallbackTypes are tried in order if Type is sold out.
	FallbackTypes []string `json:"fallbacks,omitempty"`
	Image         string   `json:"image"`
	// IsGoldenImage is true if Image is one that the spec builds.
	IsGoldenImage bool   `json:"golden,omitempty"`
	Location      string `json:"location,omitempty"`
	// PrivateOnly servers have no public address.
	PrivateOnly    bool            `json:"private_only,omitempty"`
	Subnet         netip.Prefix    `json:"subnet,omitzero"`
	Firewall       string          `json:"firewall,omitempty"`
	PlacementGroup string          `json:"placement_group,omitempty"`
	UserData       digest.Digest   `json:"user_data,omitempty"`
	Volumes        []HetznerVolume `json:"volumes,omitempty"`
}

// Types returns the type and its fallbacks.
func (h *HetznerServer) Types() []string { return append([]string{h.Type}, h.FallbackTypes...) }

// HetznerVolume is a block device that outlives its server.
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

// VolumeName is what a server's volume is called, before the cluster's name is put in front.
func VolumeName(server, volume string) string { return server + "-" + volume }

// ImageBuilderName is what the temporary server for an image is called.
func ImageBuilderName(image string) string { return "image-" + image }

// ProtectedNames returns what the protected volumes and floating IPs are called at the provider, and the protected services.
func (p *Cluster) ProtectedNames() (names []string) {
	for _, ip := range p.Hetzner.FloatingIPs {
		if ip.Protect {
			names = append(names, HetznerName(p.Name, ip.Name))
		}
		if ip.Protect && ip.RenamedFrom != "" {
			names = append(names, HetznerName(p.Name, ip.RenamedFrom))
		}
	}
	for _, server := range p.Servers {
		for _, volume := range cmp.Or(server.Hetzner, &HetznerServer{}).Volumes {
			if volume.Protect {
				names = append(names, HetznerName(p.Name, VolumeName(server.Name, volume.Name)))
			}
		}
	}
	for _, service := range p.Services.ProtectedNames() {
		names = append(names, ProtectedServicePrefix+service)
	}
	return names
}

// ProtectedServicePrefix starts a service's name in the result of Protected. No name at Hetzner can be mistaken for it.
const ProtectedServicePrefix = "service:"
