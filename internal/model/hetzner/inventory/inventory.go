// Package inventory is what a Hetzner project holds and offers, in terms that name no client library.
package inventory

import (
	"net/netip"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// Kind is a kind of resource, as people say it.
type Kind string

// The kinds of resources.
const (
	KindServer         Kind = "server"
	KindSSHKey         Kind = "ssh key"
	KindNetwork        Kind = "network"
	KindSubnet         Kind = "subnet"
	KindRoute          Kind = "route"
	KindFirewall       Kind = "firewall"
	KindPlacementGroup Kind = "placement group"
	KindVolume         Kind = "volume"
	KindFloatingIP     Kind = "floating IP"
	KindImage          Kind = "image"
	KindLoadBalancer   Kind = "load balancer"
)

// Inventory is one reading of a whole project: the cluster's own resources, and everyone else's.
type Inventory struct {
	Servers         []Server
	SSHKeys         []SSHKey
	Networks        []Network
	Firewalls       []Firewall
	PlacementGroups []PlacementGroup
	Volumes         []Volume
	FloatingIPs     []FloatingIP
	// StateMarks are the empty placement groups that runs leave, of any cluster.
	StateMarks []PlacementGroup
	// LoadBalancers is read only if one is in a network of the cluster's.
	LoadBalancers []Resource
	// Images has Hetzner's own as well as the project's snapshots.
	Images []Image
	Catalogue
	RateLimit RateLimit
}

// Resource is what all kinds have.
type Resource struct {
	ID        int64             `json:"id"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels,omitempty"`
	Protected bool              `json:"protected,omitempty"`
}

// Base returns the part that all kinds have.
func (r Resource) Base() Resource { return r }

// Item is a resource of any kind.
type Item interface{ Base() Resource }

// ByID returns the item with this ID, or nil.
func ByID[T Item](items []T, id int64) *T {
	return find(items, func(item T) bool { return item.Base().ID == id })
}

// ByName returns the item with this name, or nil.
func ByName[T Item](items []T, name string) *T {
	return find(items, func(item T) bool { return item.Base().Name == name })
}

func find[T any](items []T, wanted func(T) bool) *T {
	i := slices.IndexFunc(items, wanted)
	if i >= 0 {
		return &items[i]
	}
	return nil
}

// Server is a cloud server. Its JSON is a stored format.
type Server struct {
	Resource
	Status       string `json:"status"`
	Type         string `json:"type"`
	Architecture string `json:"architecture"`
	Location     string `json:"location"`
	// Image is the name of one of Hetzner's images, or else empty. ImageID is zero if the image is gone.
	Image   string `json:"image,omitempty"`
	ImageID int64  `json:"image_id,omitempty"`
	// Disk is in GB, and may be less than the type's.
	Disk           int          `json:"disk"`
	IPv4           string       `json:"ipv4,omitempty"`
	IPv6           string       `json:"ipv6,omitempty"`
	Networks       []Attachment `json:"networks,omitempty"`
	PlacementGroup int64        `json:"placement_group,omitempty"`
	// Price is the type's in this location, which the server still knows after the type has been retired.
	Price Money `json:"price,omitempty"`
}

// Attachment is a server's place in a network.
type Attachment struct {
	Network int64      `json:"network"`
	IP      netip.Addr `json:"ip"`
}

// IsPublic reports whether the server has a public address.
func (s *Server) IsPublic() bool { return s.IPv4 != "" || s.IPv6 != "" }

// AddressIn returns the server's address in a network, which is not valid if it is not there.
func (s *Server) AddressIn(network int64) netip.Addr {
	attachment := find(s.Networks, func(a Attachment) bool { return a.Network == network })
	if attachment != nil {
		return attachment.IP
	}
	return netip.Addr{}
}

// PrivateIP returns the server's address in the given network or else in its first, or "".
func (s *Server) PrivateIP(network int64) string {
	address := s.AddressIn(network)
	if address.IsValid() {
		return address.String()
	}
	if len(s.Networks) > 0 {
		return s.Networks[0].IP.String()
	}
	return ""
}

// SSHKey is a login key.
type SSHKey struct {
	Resource
	// Fingerprint is the MD5 one.
	Fingerprint string
}

// Network is a private network.
type Network struct {
	Resource
	Range   netip.Prefix
	Subnets []netip.Prefix
	Zone    string
	// DefaultRoute is the gateway for 0.0.0.0/0, if there is one.
	DefaultRoute           netip.Addr
	Servers, LoadBalancers []int64
}

// Firewall is a set of rules and the servers that it guards.
type Firewall struct {
	Resource
	Rules   []desired.HetznerFirewallRule
	Servers []int64
	// Selectors are label selectors that it is applied to, which Slipway never uses.
	Selectors []string
	// SelectedServers are the servers that those select.
	SelectedServers []int64
}

// PlacementGroup keeps servers on different machines.
type PlacementGroup struct {
	Resource
	Servers []int64
}

// Volume is a block device.
type Volume struct {
	Resource
	// Size is in GB.
	Size                     int
	Location, Format, Device string
	Server                   int64
}

// FloatingIP is an address that can move between servers.
type FloatingIP struct {
	Resource
	Type, Address, Location string
	Server                  int64
}

// Image is a system image or a snapshot. A snapshot has no name.
type Image struct {
	Resource
	Architecture string
	// An image that is neither Available nor Failed is still being made.
	Failed    bool
	Available bool
	Created   time.Time
	// Size is what is billed, and Disk what a server needs, in GB.
	Size float64
	Disk int
}

// RateLimit is a project's rate limit. A zero Limit means that the API has not said.
type RateLimit struct{ Limit, Remaining int }

// RateLimitReserve is the part of a rate limit that is left to the cluster's own controllers.
func RateLimitReserve(limit int) int { return limit / 10 }
