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
	ServersPerNetwork        = 100
	ServersPerPlacementGroup = 10
)

// Cloud is what a cluster's Hetzner servers share.
type Cloud struct {
	Network     *Network     `json:"network,omitempty"`
	Firewalls   []Firewall   `json:"firewalls,omitempty"`
	FloatingIPs []FloatingIP `json:"floating_ips,omitempty"`
	// OpenNodes names the Kubernetes nodes of which the spec says firewall: none. The spec's digest leaves it out.
	OpenNodes []string `json:"open_nodes,omitempty"`
	// UserData holds each distinct document once, under its digest.
	UserData map[digest.Digest]string `json:"user_data,omitempty"`
	// Timeout is how long to keep trying while the API does not answer.
	Timeout text.Duration `json:"timeout,omitempty"`
}

// NetworkName is the name of a cluster's one network, before the cluster's is put in front.
const NetworkName = "network"

// Network is a private network.
type Network struct {
	Range   netip.Prefix   `json:"range"`
	Subnets []netip.Prefix `json:"subnets"`
	// Location is any of the servers', and stands for the network zone.
	Location string `json:"location"`
	// NAT names the server through which those without a public address reach the internet.
	NAT string `json:"nat,omitempty"`
}

// Gateway is the address that Hetzner's router has.
func (n *Network) Gateway() netip.Addr { return n.Range.Addr().Next() }

// Firewall is named after the part of the spec that has its rules.
type Firewall struct {
	Name  string `json:"name"`
	Rules []Rule `json:"rules"`
}

// Rule lets traffic pass.
type Rule struct {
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
func (r Rule) Ports() string {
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
func (r Rule) String() string {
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

// FloatingIP is an address that any of some servers may hold.
type FloatingIP struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Location string `json:"location"`
	// Servers are all configured for it. The first gets it if none of them has it.
	Servers []string `json:"servers,omitempty"`
	Protect bool     `json:"protect,omitempty"`
	// RenamedFrom is its former name in the spec.
	RenamedFrom string `json:"renamed_from,omitempty"`
}

// Hetzner is what to order.
type Hetzner struct {
	Type string `json:"type"`
	// Fallbacks are tried in order if Type is sold out.
	Fallbacks []string `json:"fallbacks,omitempty"`
	Image     string   `json:"image"`
	// Golden is true if Image is one that the spec builds.
	Golden   bool   `json:"golden,omitempty"`
	Location string `json:"location,omitempty"`
	// PrivateOnly servers have no public address.
	PrivateOnly    bool          `json:"private_only,omitempty"`
	Subnet         netip.Prefix  `json:"subnet,omitzero"`
	Firewall       string        `json:"firewall,omitempty"`
	PlacementGroup string        `json:"placement_group,omitempty"`
	UserData       digest.Digest `json:"user_data,omitempty"`
	Volumes        []Volume      `json:"volumes,omitempty"`
}

// Types returns the type and its fallbacks.
func (h *Hetzner) Types() []string { return append([]string{h.Type}, h.Fallbacks...) }

// Volume is a block device that outlives its server.
type Volume struct {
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

// BuilderName is what the temporary server for an image is called.
func BuilderName(image string) string { return "image-" + image }

// Protected returns what the protected volumes and floating IPs are called at the provider, and the protected services.
func (p *Plan) Protected() (names []string) {
	for _, ip := range p.Cloud.FloatingIPs {
		if ip.Protect {
			names = append(names, CloudName(p.Cluster, ip.Name))
		}
		if ip.Protect && ip.RenamedFrom != "" {
			names = append(names, CloudName(p.Cluster, ip.RenamedFrom))
		}
	}
	for _, server := range p.Servers {
		for _, volume := range cmp.Or(server.Hetzner, &Hetzner{}).Volumes {
			if volume.Protect {
				names = append(names, CloudName(p.Cluster, VolumeName(server.Name, volume.Name)))
			}
		}
	}
	for _, service := range p.Services.Protected() {
		names = append(names, ProtectedService+service)
	}
	return names
}

// ProtectedService starts a service's name in the result of Protected. No name at Hetzner can be mistaken for it.
const ProtectedService = "service:"
