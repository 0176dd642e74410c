// Package inventory describes what a Hetzner project holds and offers, without depending on Hetzner's client library.
//
// Start with Inventory. Package hetznerapi reads one, and package changeset compares it with the desired state.
package inventory

import (
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// Kind is a kind of resource. Its value is the word that messages use, and is a stored format.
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
	// StateMarks are the empty placement groups that hold the state marks of all clusters in the project.
	// They are not among PlacementGroups.
	StateMarks []PlacementGroup
	// LoadBalancers is read only if one of them is attached to a network of the cluster's, or for a destroy that
	// ends a Kubernetes.
	LoadBalancers []LoadBalancer
	// Images has Hetzner's own images as well as the project's snapshots.
	Images []Image
	Catalogue
	RateLimit RateLimit
}

// Resource has the fields that all kinds have.
type Resource struct {
	ID     int64             `json:"id"`
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Protected is Hetzner's delete protection.
	Protected bool `json:"protected,omitempty"`
}

// Base returns the resource itself. Every kind embeds Resource, and so implements Item.
func (r Resource) Base() Resource { return r }

// HasNameOrID reports whether a name or an ID, as a spec would give it, means this resource.
func (r Resource) HasNameOrID(nameOrID string) bool {
	return nameOrID == r.Name || nameOrID == strconv.FormatInt(r.ID, 10)
}

// Item is a resource of any kind.
type Item interface{ Base() Resource }

// ByID returns a pointer to the item with this ID, or nil.
func ByID[T Item](items []T, id int64) *T {
	return find(items, func(item T) bool { return item.Base().ID == id })
}

// ByName returns a pointer to the first item with this name, or nil.
func ByName[T Item](items []T, name string) *T {
	return find(items, func(item T) bool { return item.Base().Name == name })
}

func find[T any](items []T, matches func(T) bool) *T {
	i := slices.IndexFunc(items, matches)
	if i < 0 {
		return nil
	}
	return &items[i]
}

// SSHKey is a public login key.
type SSHKey struct {
	Resource
	// Fingerprint is the MD5 fingerprint, which is the one that Hetzner uses.
	Fingerprint string
}

// Network is a private network.
type Network struct {
	Resource
	Range   netip.Prefix
	Subnets []netip.Prefix
	Zone    string
	// DefaultRoute is the gateway of the route to AllIPv4. It is not valid if there is no such route.
	DefaultRoute netip.Addr
	// Servers and LoadBalancers are the IDs of the network's members.
	Servers       []int64
	LoadBalancers []int64
}

// LoadBalancer is a load balancer, as far as it matters to its networks and to a destroy.
type LoadBalancer struct {
	Resource
	Networks []Attachment
	// Servers are the IDs of the servers that it has as targets. HasOtherTargets is true for an address or a selector.
	Servers         []int64
	HasOtherTargets bool
	Price           Money
}

// AddressIn is like Server.AddressIn.
func (b *LoadBalancer) AddressIn(networkID int64) netip.Addr { return addressIn(networkID, b.Networks) }

// AllIPv4 returns 0.0.0.0/0.
func AllIPv4() netip.Prefix { return netip.PrefixFrom(netip.IPv4Unspecified(), 0) }

// Firewall is a set of rules and the servers that it is applied to.
type Firewall struct {
	Resource
	Rules []desired.HetznerFirewallRule
	// Servers are the IDs of the servers that it is applied to directly.
	Servers []int64
	// Selectors are the label selectors that it is applied to. Slipway never sets any.
	Selectors []string
	// SelectedServers are the IDs of the servers that the selectors match.
	SelectedServers []int64
}

// PlacementGroup keeps its servers on different physical machines.
type PlacementGroup struct {
	Resource
	Servers []int64
}

// Volume is a block device.
type Volume struct {
	Resource
	// Size is in GB.
	Size     int
	Location string
	Format   string
	// Device is the volume's path in the guest.
	Device string
	// Server is the ID of the server that it is attached to, or zero.
	Server int64
}

// FloatingIP is a public address that can move between servers.
type FloatingIP struct {
	Resource
	// Type is ipv4 or ipv6.
	Type     string
	Address  string
	Location string
	// Server is the ID of the server that it is assigned to, or zero.
	Server int64
}

// Image is a system image or a snapshot. A snapshot has no name.
type Image struct {
	Resource
	Architecture string
	// An image that is neither Available nor Failed is still being created.
	Available bool
	Failed    bool
	Created   time.Time
	// Size is the billed size in GB.
	Size float64
	// Disk is the smallest disk, in GB, that the image fits on.
	Disk int
	// UnavailableAfter is set for a deprecated image. Retired is true once that time has passed.
	UnavailableAfter time.Time
	Retired          bool
}

// RateLimit is a project's allowance of API requests. A zero Limit means that the API has not reported it.
type RateLimit struct {
	Limit     int
	Remaining int
}

// RateLimitReserve returns the part of a rate limit that Slipway leaves to the controllers inside the cluster, which
// share the project's limit.
func RateLimitReserve(limit int) int { return limit / 10 }
