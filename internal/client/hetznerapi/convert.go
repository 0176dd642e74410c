package hetznerapi

import (
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// This file converts the types of Hetzner's library to those of package inventory.

// imageStatusUnavailable is the status of a snapshot that has failed. The library has no constant for it.
const imageStatusUnavailable hcloud.ImageStatus = "unavailable"

// ServerOf converts a server.
func ServerOf(s *hcloud.Server) inventory.Server {
	serverType := serverTypeOf(s.ServerType)
	location := locationName(s.Location)
	server := inventory.Server{
		Resource:     inventory.Resource{ID: s.ID, Name: s.Name, Labels: s.Labels, Protected: s.Protection.Delete},
		Status:       string(s.Status),
		Type:         serverType.Name,
		Architecture: serverType.Architecture,
		Location:     location,
		Disk:         s.PrimaryDiskSize,
		Price:        serverType.Prices[location],
	}
	if s.Image != nil {
		server.Image = s.Image.Name
		server.ImageID = s.Image.ID
	}
	if s.PlacementGroup != nil {
		server.PlacementGroup = s.PlacementGroup.ID
	}

	if !s.PublicNet.IPv4.IsUnspecified() {
		server.IPv4 = s.PublicNet.IPv4.IP.String()
	}
	// A server has a /64, and answers on the first address in it.
	if !s.PublicNet.IPv6.IsUnspecified() {
		server.IPv6 = addressOf(s.PublicNet.IPv6.IP).Next().String()
	}
	for _, firewall := range s.PublicNet.Firewalls {
		if firewall.Status == hcloud.FirewallStatusApplied {
			server.Firewalls = append(server.Firewalls, firewall.Firewall.ID)
		}
	}
	for _, private := range s.PrivateNet {
		attachment := inventory.Attachment{Network: private.Network.ID, IP: addressOf(private.IP)}
		server.Networks = append(server.Networks, attachment)
	}
	return server
}

// ActionOf converts an action.
func ActionOf(a *hcloud.Action) inventory.Action {
	return inventory.Action{Command: a.Command, Started: a.Started, Failed: a.Status == hcloud.ActionStatusError}
}

// SSHKeyOf converts an SSH key.
func SSHKeyOf(k *hcloud.SSHKey) inventory.SSHKey {
	return inventory.SSHKey{
		Resource:    inventory.Resource{ID: k.ID, Name: k.Name, Labels: k.Labels},
		Fingerprint: k.Fingerprint,
	}
}

// NetworkOf converts a network.
func NetworkOf(n *hcloud.Network) inventory.Network {
	network := inventory.Network{
		Resource: inventory.Resource{ID: n.ID, Name: n.Name, Labels: n.Labels, Protected: n.Protection.Delete},
		Range:    prefixOf(n.IPRange),
	}
	for _, subnet := range n.Subnets {
		network.Subnets = append(network.Subnets, prefixOf(subnet.IPRange))
		network.Zone = string(subnet.NetworkZone) // All subnets of a network are in one zone.
	}
	for _, route := range n.Routes {
		if prefixOf(route.Destination).Bits() == 0 {
			network.DefaultRoute = addressOf(route.Gateway)
		}
	}
	for _, server := range n.Servers {
		network.Servers = append(network.Servers, server.ID)
	}
	for _, balancer := range n.LoadBalancers {
		network.LoadBalancers = append(network.LoadBalancers, balancer.ID)
	}
	return network
}

// FirewallOf converts a firewall.
func FirewallOf(f *hcloud.Firewall) inventory.Firewall {
	firewall := inventory.Firewall{Resource: inventory.Resource{ID: f.ID, Name: f.Name, Labels: f.Labels}}
	for _, rule := range f.Rules {
		firewall.Rules = append(firewall.Rules, firewallRuleOf(rule))
	}
	for _, applied := range f.AppliedTo {
		if applied.Server != nil {
			firewall.Servers = append(firewall.Servers, applied.Server.ID)
		} else if applied.LabelSelector != nil {
			firewall.Selectors = append(firewall.Selectors, applied.LabelSelector.Selector)
		}
		for _, selected := range applied.AppliedToResources {
			if selected.Server != nil {
				firewall.SelectedServers = append(firewall.SelectedServers, selected.Server.ID)
			}
		}
	}
	return firewall
}

func firewallRuleOf(r hcloud.FirewallRule) desired.HetznerFirewallRule {
	rule := desired.HetznerFirewallRule{
		Outbound:    r.Direction == hcloud.FirewallRuleDirectionOut,
		Protocol:    string(r.Protocol),
		Description: stringOrEmpty(r.Description),
	}
	rule.FromPort, rule.ToPort = parsePorts(stringOrEmpty(r.Port))
	for _, peer := range slices.Concat(r.SourceIPs, r.DestinationIPs) {
		rule.Peers = append(rule.Peers, prefixOf(&peer))
	}
	slices.SortFunc(rule.Peers, netip.Prefix.Compare)
	return rule
}

// parsePorts reads "22", "80-85" or "any". A protocol without ports has an empty text, which gives zeros.
func parsePorts(ports string) (from, to int) {
	if ports == "any" {
		return 1, math.MaxUint16
	}
	first, last, isRange := strings.Cut(ports, "-")
	if !isRange {
		last = first
	}
	from, _ = strconv.Atoi(first)
	to, _ = strconv.Atoi(last)
	return from, to
}

// PlacementGroupOf converts a placement group.
func PlacementGroupOf(g *hcloud.PlacementGroup) inventory.PlacementGroup {
	return inventory.PlacementGroup{
		Resource: inventory.Resource{ID: g.ID, Name: g.Name, Labels: g.Labels},
		Servers:  g.Servers,
	}
}

// VolumeOf converts a volume.
func VolumeOf(v *hcloud.Volume) inventory.Volume {
	return inventory.Volume{
		Resource: inventory.Resource{ID: v.ID, Name: v.Name, Labels: v.Labels, Protected: v.Protection.Delete},
		Size:     v.Size,
		Location: locationName(v.Location),
		Format:   stringOrEmpty(v.Format),
		Device:   v.LinuxDevice,
		Server:   serverID(v.Server),
	}
}

// FloatingIPOf converts a floating IP. For IPv6, which is a whole network, the address is the first in it.
func FloatingIPOf(f *hcloud.FloatingIP) inventory.FloatingIP {
	address := addressOf(f.IP)
	if address.Is6() {
		address = address.Next()
	}
	return inventory.FloatingIP{
		Resource: inventory.Resource{ID: f.ID, Name: f.Name, Labels: f.Labels, Protected: f.Protection.Delete},
		Type:     string(f.Type),
		Address:  address.String(),
		Location: locationName(f.HomeLocation),
		Server:   serverID(f.Server),
	}
}

// ImageOf converts an image. Its size is rounded to two decimals.
func ImageOf(i *hcloud.Image) inventory.Image {
	image := inventory.Image{
		Resource:     inventory.Resource{ID: i.ID, Name: i.Name, Labels: i.Labels, Protected: i.Protection.Delete},
		Architecture: string(i.Architecture),
		Available:    i.Status == hcloud.ImageStatusAvailable,
		Failed:       i.Status == imageStatusUnavailable,
		Created:      i.Created,
		Size:         math.Round(float64(i.ImageSize)*100) / 100,
		Disk:         int(math.Ceil(float64(i.DiskSize))),
		Retired:      isRetired(i.Deprecation),
	}
	if i.IsDeprecated() {
		image.UnavailableAfter = i.UnavailableAfter()
	}
	return image
}

// LoadBalancerOf converts a load balancer.
func LoadBalancerOf(b *hcloud.LoadBalancer) inventory.LoadBalancer {
	balancer := inventory.LoadBalancer{
		Resource: inventory.Resource{ID: b.ID, Name: b.Name, Labels: b.Labels, Protected: b.Protection.Delete},
	}
	for _, pricing := range b.LoadBalancerType.Pricings {
		if locationName(pricing.Location) == locationName(b.Location) {
			balancer.Price = inventory.ParseMoney(pricing.Monthly.Net)
		}
	}
	for _, target := range b.Targets {
		if target.Server != nil {
			balancer.Servers = append(balancer.Servers, serverID(target.Server.Server))
		} else {
			balancer.HasOtherTargets = true
		}
	}
	for _, private := range b.PrivateNet {
		attachment := inventory.Attachment{Network: private.Network.ID, IP: addressOf(private.IP)}
		balancer.Networks = append(balancer.Networks, attachment)
	}
	return balancer
}

// IPNet converts a prefix to the type that Hetzner's library takes.
func IPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func addressOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip) // A missing address gives the zero value.
	return address.Unmap()
}

func prefixOf(network *net.IPNet) netip.Prefix {
	prefix, _ := netip.ParsePrefix(network.String()) // A missing network gives the zero value.
	return prefix
}

func serverID(server *hcloud.Server) int64 {
	if server == nil {
		return 0
	}
	return server.ID
}

func locationName(location *hcloud.Location) string {
	if location == nil {
		return ""
	}
	return location.Name
}

func stringOrEmpty(value *string) string {
	if value == nil {
		return ""
	}
	return *value
}
