package hetznerapi

import (
	"cmp"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// The functions in this file turn the client's types into the inventory's.

func addressOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip) // No address gives the zero value.
	return address.Unmap()
}

func prefixOf(network *net.IPNet) netip.Prefix {
	prefix, _ := netip.ParsePrefix(network.String()) // No network gives the zero value.
	return prefix
}

// IPNet is a prefix as the client wants it.
func IPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func serverID(server *hcloud.Server) int64 { return cmp.Or(server, &hcloud.Server{}).ID }

func locationName(location *hcloud.Location) string { return cmp.Or(location, &hcloud.Location{}).Name }

// ServerOf converts a server.
func ServerOf(s *hcloud.Server) inventory.Server {
	serverType := serverTypeOf(s.ServerType)
	server := inventory.Server{
		Resource: inventory.Resource{ID: s.ID, Name: s.Name, Labels: s.Labels, Protected: s.Protection.Delete},
		Status:   string(s.Status), Type: serverType.Name, Architecture: serverType.Architecture, Location: locationName(s.Location), Disk: s.PrimaryDiskSize,
	}
	server.Price = serverType.Prices[server.Location]
	if s.Image != nil {
		server.Image, server.ImageID = s.Image.Name, s.Image.ID
	}
	if !s.PublicNet.IPv4.IsUnspecified() {
		server.IPv4 = s.PublicNet.IPv4.IP.String()
	}
	// A server has a /64, and answers on its first address.
	if !s.PublicNet.IPv6.IsUnspecified() {
		server.IPv6 = addressOf(s.PublicNet.IPv6.IP).Next().String()
	}
	for _, private := range s.PrivateNet {
		server.Networks = append(server.Networks, inventory.Attachment{Network: private.Network.ID, IP: addressOf(private.IP)})
	}
	if s.PlacementGroup != nil {
		server.PlacementGroup = s.PlacementGroup.ID
	}
	return server
}

// serverTypeOf ignores whether a type is said to be available, which is only advice.
func serverTypeOf(t *hcloud.ServerType) inventory.ServerType {
	serverType := inventory.ServerType{
		Resource: inventory.Resource{ID: t.ID, Name: t.Name}, Architecture: string(t.Architecture), Disk: t.Disk, Prices: map[string]inventory.Money{},
	}
	for _, price := range t.Pricings {
		serverType.Prices[locationName(price.Location)] = inventory.ParseMoney(price.Monthly.Net)
	}
	for _, at := range t.Locations {
		if at.Deprecation == nil || at.Deprecation.UnavailableAfter.After(time.Now()) {
			serverType.Locations = append(serverType.Locations, locationName(at.Location))
		}
	}
	return serverType
}

// SSHKeyOf converts a key.
func SSHKeyOf(k *hcloud.SSHKey) inventory.SSHKey {
	return inventory.SSHKey{Resource: inventory.Resource{ID: k.ID, Name: k.Name, Labels: k.Labels}, Fingerprint: k.Fingerprint}
}

// NetworkOf converts a network.
func NetworkOf(n *hcloud.Network) inventory.Network {
	network := inventory.Network{Resource: inventory.Resource{ID: n.ID, Name: n.Name, Labels: n.Labels, Protected: n.Protection.Delete}, Range: prefixOf(n.IPRange)}
	for _, subnet := range n.Subnets {
		network.Subnets, network.Zone = append(network.Subnets, prefixOf(subnet.IPRange)), string(subnet.NetworkZone)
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
		firewall.Rules = append(firewall.Rules, ruleOf(rule))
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

func ruleOf(r hcloud.FirewallRule) desired.HetznerFirewallRule {
	rule := desired.HetznerFirewallRule{Outbound: r.Direction == hcloud.FirewallRuleDirectionOut, Protocol: string(r.Protocol), Description: *cmp.Or(r.Description, new(string))}
	ports := strings.Replace(*cmp.Or(r.Port, new(string)), "any", "1-65535", 1)
	from, to, _ := strings.Cut(ports, "-")
	// A protocol with no ports gives zeros.
	rule.FromPort, _ = strconv.Atoi(from)
	rule.ToPort, _ = strconv.Atoi(cmp.Or(to, from))
	for _, peer := range slices.Concat(r.SourceIPs, r.DestinationIPs) {
		rule.Peers = append(rule.Peers, prefixOf(&peer))
	}
	slices.SortFunc(rule.Peers, netip.Prefix.Compare)
	return rule
}

// PlacementGroupOf converts a placement group.
func PlacementGroupOf(g *hcloud.PlacementGroup) inventory.PlacementGroup {
	return inventory.PlacementGroup{Resource: inventory.Resource{ID: g.ID, Name: g.Name, Labels: g.Labels}, Servers: g.Servers}
}

// VolumeOf converts a volume.
func VolumeOf(v *hcloud.Volume) inventory.Volume {
	return inventory.Volume{
		Resource: inventory.Resource{ID: v.ID, Name: v.Name, Labels: v.Labels, Protected: v.Protection.Delete},
		Size:     v.Size, Location: locationName(v.Location), Format: *cmp.Or(v.Format, new(string)), Device: v.LinuxDevice, Server: serverID(v.Server),
	}
}

// FloatingIPOf converts a floating IP. Of an IPv6 network, the first address is used.
func FloatingIPOf(f *hcloud.FloatingIP) inventory.FloatingIP {
	address := addressOf(f.IP)
	if address.Is6() {
		address = address.Next()
	}
	return inventory.FloatingIP{
		Resource: inventory.Resource{ID: f.ID, Name: f.Name, Labels: f.Labels, Protected: f.Protection.Delete},
		Type:     string(f.Type), Address: address.String(), Location: locationName(f.HomeLocation), Server: serverID(f.Server),
	}
}

// ImageOf converts an image.
func ImageOf(i *hcloud.Image) inventory.Image {
	return inventory.Image{
		Resource:     inventory.Resource{ID: i.ID, Name: i.Name, Labels: i.Labels, Protected: i.Protection.Delete},
		Architecture: string(i.Architecture), Available: i.Status == hcloud.ImageStatusAvailable, Failed: i.Status == "unavailable", Created: i.Created,
		Size: math.Round(float64(i.ImageSize)*100) / 100, Disk: int(math.Ceil(float64(i.DiskSize))),
	}
}
