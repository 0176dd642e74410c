package changeset

import (
	"net/netip"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Work is what a run does to make a preview true.
type Work struct {
	// Owner is set by a recovery, which takes over another state's UID.
	Owner ownership.Owner `json:"owner,omitzero"`
	// Foreign is the refusal, if there is one, that says that another state has the cluster.
	Foreign string `json:"foreign,omitempty"`
	// Setup comes before the servers' own work, and Removals after it, each in order.
	Setup    []Step `json:"setup,omitempty"`
	Removals []Step `json:"removals,omitempty"`
	// Orders go by server name. Remove has the roster's servers that an apply deletes.
	Orders map[string]Orders `json:"orders,omitempty"`
	Remove dag.Set           `json:"remove,omitempty"`
	// Resting has the servers that have nothing to do, and are not woken.
	Resting dag.Set `json:"resting,omitempty"`
	// Resources are the shared ones that exist and are wanted.
	Resources cluster.Resources `json:"resources,omitempty"`
	// Bystanders are others' volumes and addresses on servers that a destroy deletes.
	Bystanders []int64 `json:"bystanders,omitempty"`
	// Delivery is nil if there are no manifests or releases, and have been none.
	Delivery *manifests.Work `json:"delivery,omitempty"`
	Listing
}

// Verb is what a step does. Each can be repeated.
type Verb string

// The verbs.
const (
	// Ensure creates a resource that has no ID and, like any other, gives it what the step says.
	Ensure Verb = "ensure"
	// Relabel changes nothing but the labels.
	Relabel Verb = "relabel"
	// Unapply takes a firewall off servers, or subnets out of a network. Assign moves a floating IP to a server, or to none.
	Unapply Verb = "unapply"
	Assign  Verb = "assign"
	// Route makes the Gateway a network's default route, or removes that route.
	Route  Verb = "route"
	Remove Verb = "delete"
)

// Step is one resource's part of the work.
type Step struct {
	Verb Verb `json:"verb"`
	cluster.Resource
	// Marks are labels of Slipway's own, beside the owner's.
	Marks   map[string]string `json:"marks,omitempty"`
	Protect bool              `json:"protect,omitempty"`
	// TakeOver allows a resource that is no living cluster's.
	TakeOver bool `json:"take_over,omitempty"`
	// Last steps are left out if anything before them has failed.
	Last bool `json:"last,omitempty"`
	// Moves is true if an address is taken from another server.
	Moves bool `json:"moves,omitempty"`
	// OnlyIfUnset leaves an address that is assigned, or a default route that exists, as it is.
	OnlyIfUnset bool `json:"only_if_unset,omitempty"`

	PublicKey  string              `json:"public_key,omitempty"`
	Network    *desired.Network    `json:"network,omitempty"`
	Zone       string              `json:"zone,omitempty"`
	Gateway    netip.Addr          `json:"gateway,omitzero"`
	Rules      []desired.Rule      `json:"rules,omitempty"`
	FloatingIP *desired.FloatingIP `json:"floating_ip,omitempty"`
	Volume     *desired.Volume     `json:"volume,omitempty"`
	// Servers are those to guard or to stop guarding. Server is the one to attach or assign to.
	Servers []int64 `json:"servers,omitempty"`
	Server  int64   `json:"server,omitempty"`
}

// Done says what the step has done.
func (s Step) Done() string {
	resource := string(s.Kind) + " " + s.Name
	switch {
	case s.Verb == Remove:
		return "deleted " + resource
	case s.Verb == Ensure && s.ID == 0:
		return "created " + resource
	case s.Verb == Relabel && s.Marks[ownership.LabelKept] != "":
		return "kept " + resource
	case s.Verb == Assign && s.Server == 0:
		return "unassigned " + resource
	case s.Verb == Assign:
		return "took " + resource
	}
	return "updated " + resource
}

// Orders say what a run may do about one server. It does nothing of the kind without them.
type Orders struct {
	Purchase *Purchase `json:"purchase,omitempty"`
	// These are IDs: of a machine that was seen to be gone, one to delete first, and one to take over.
	Gone    int64 `json:"gone,omitempty"`
	Replace int64 `json:"replace,omitempty"`
	Adopt   int64 `json:"adopt,omitempty"`
	// Power is the status that a machine to be resized or deleted had before the run. A cancel goes back to it.
	Power string `json:"power,omitempty"`
	// Resize is the type to change to.
	Resize string `json:"resize,omitempty"`
	// Network is the cluster's, if it has one. Leave is the ID of one that it no longer wants.
	Network cluster.Resource `json:"network,omitzero"`
	Leave   int64            `json:"leave,omitempty"`
	// NATFor and Gateway are for the guest. A server with NATFor becomes the default route, in place of Routed.
	NATFor  string `json:"nat_for,omitempty"`
	Gateway string `json:"gateway,omitempty"`
	Routed  string `json:"routed,omitempty"`
	// NAT names the server that must be ready before this one can reach the internet.
	NAT string `json:"nat,omitempty"`
	// Volumes has all the server's volumes. Those that need nothing have no Verb.
	Volumes []Step `json:"volumes,omitempty"`
	// FloatingIPs has all that the guest must answer to. Those that stay where they are have no Verb.
	FloatingIPs []Step `json:"floating_ips,omitempty"`
	// Rerun names the unknown tasks that may be installed again.
	Rerun []string `json:"rerun,omitempty"`
	// Markers has the completed tasks of which the host says something else. Remark names those to mark again all the same.
	Markers []ledger.Trace `json:"markers,omitempty"`
	Remark  []string       `json:"remark,omitempty"`
}

// Purchase is a server to buy.
type Purchase struct {
	// Types are tried in order.
	Types []string `json:"types"`
	// Image is a name or an ID. Baked lists the tasks that are completed in it.
	Image          string           `json:"image"`
	Baked          []Baked          `json:"baked,omitempty"`
	Key            cluster.Resource `json:"key"`
	PublicKey      string           `json:"public_key"`
	Firewall       cluster.Resource `json:"firewall,omitzero"`
	PlacementGroup cluster.Resource `json:"placement_group,omitzero"`
	// JoinLater is true if the network has several subnets, between which an order cannot choose.
	JoinLater bool `json:"join_later,omitempty"`
}

// Baked is a task that an image holds.
type Baked struct {
	Task    string        `json:"task"`
	Content digest.Digest `json:"content"`
	Inputs  digest.Digest `json:"inputs,omitempty"`
}

// Resolved returns the orders with the IDs and addresses of resources that have been made since.
func (o Orders) Resolved(made cluster.Resources) Orders {
	o.Network, o.FloatingIPs = made.Resolve(o.Network), slices.Clone(o.FloatingIPs)
	for i, ip := range o.FloatingIPs {
		o.FloatingIPs[i].Resource = made.Resolve(ip.Resource)
	}
	if o.Purchase != nil {
		p := *o.Purchase
		p.Key, p.Firewall, p.PlacementGroup = made.Resolve(p.Key), made.Resolve(p.Firewall), made.Resolve(p.PlacementGroup)
		o.Purchase = &p
	}
	return o
}
