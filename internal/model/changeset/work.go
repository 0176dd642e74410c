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
	// RecoveredOwner is set by a recovery, which takes over another state's UID.
	RecoveredOwner ownership.Owner `json:"owner,omitzero"`
	// ForeignStateRefusal is the refusal, if there is one, that says that another state has the cluster.
	ForeignStateRefusal string `json:"foreign,omitempty"`
	// Setup comes before the servers' own work, and Removals after it, each in order.
	Setup    []Step `json:"setup,omitempty"`
	Removals []Step `json:"removals,omitempty"`
	// Servers go by server name. Remove has the roster's servers that an apply deletes.
	Servers       map[string]ServerWork `json:"orders,omitempty"`
	RemoveServers dag.Set               `json:"remove,omitempty"`
	// UpToDate has the servers that have nothing to do, and are not woken.
	UpToDate dag.Set `json:"resting,omitempty"`
	// Resources are the shared ones that exist and are wanted.
	Resources cluster.Resources `json:"resources,omitempty"`
	// ForeignAttachments are others' volumes and addresses on servers that a destroy deletes.
	ForeignAttachments []int64 `json:"bystanders,omitempty"`
	// Manifests is nil if there are no manifests or releases, and have been none.
	Manifests *manifests.Diff `json:"delivery,omitempty"`
	Listing
}

// Verb is what a step does. Each can be repeated.
type Verb string

// The verbs.
const (
	// VerbEnsure creates a resource that has no ID and, like any other, gives it what the step says.
	VerbEnsure Verb = "ensure"
	// VerbRelabel changes nothing but the labels.
	VerbRelabel Verb = "relabel"
	// VerbDetach takes a firewall off servers, or subnets out of a network. Assign moves a floating IP to a server, or to none.
	VerbDetach Verb = "unapply"
	VerbAssign Verb = "assign"
	// VerbRoute makes the Gateway a network's default route, or removes that route.
	VerbRoute  Verb = "route"
	VerbDelete Verb = "delete"
)

// Step is one resource's part of the work.
type Step struct {
	Verb Verb `json:"verb"`
	cluster.Resource
	// Labels are labels of Slipway's own, beside the owner's.
	Labels  map[string]string `json:"marks,omitempty"`
	Protect bool              `json:"protect,omitempty"`
	// AllowAdoption allows a resource that is no living cluster's.
	AllowAdoption bool `json:"take_over,omitempty"`
	// SkipAfterFailure steps are left out if anything before them has failed.
	SkipAfterFailure bool `json:"last,omitempty"`
	// Reassigns is true if an address is taken from another server.
	Reassigns bool `json:"moves,omitempty"`
	// OnlyIfUnset leaves an address that is assigned, or a default route that exists, as it is.
	OnlyIfUnset bool `json:"only_if_unset,omitempty"`

	PublicKey  string                        `json:"public_key,omitempty"`
	Network    *desired.HetznerNetwork       `json:"network,omitempty"`
	Zone       string                        `json:"zone,omitempty"`
	Gateway    netip.Addr                    `json:"gateway,omitzero"`
	Rules      []desired.HetznerFirewallRule `json:"rules,omitempty"`
	FloatingIP *desired.HetznerFloatingIP    `json:"floating_ip,omitempty"`
	Volume     *desired.HetznerVolume        `json:"volume,omitempty"`
	// ServerIDs are those to guard or to stop guarding. Server is the one to attach or assign to.
	ServerIDs []int64 `json:"servers,omitempty"`
	ServerID  int64   `json:"server,omitempty"`
}

// DoneMessage says what the step has done.
func (s Step) DoneMessage() string {
	resource := string(s.Kind) + " " + s.Name
	switch {
	case s.Verb == VerbDelete:
		return "deleted " + resource
	case s.Verb == VerbEnsure && s.ID == 0:
		return "created " + resource
	case s.Verb == VerbRelabel && s.Labels[ownership.LabelKept] != "":
		return "kept " + resource
	case s.Verb == VerbAssign && s.ServerID == 0:
		return "unassigned " + resource
	case s.Verb == VerbAssign:
		return "took " + resource
	}
	return "updated " + resource
}

// ServerWork say what a run may do about one server. It does nothing of the kind without them.
type ServerWork struct {
	Create *CreateOptions `json:"purchase,omitempty"`
	// These are IDs: of a machine that was seen to be gone, one to delete first, and one to take over.
	GoneID    int64 `json:"gone,omitempty"`
	ReplaceID int64 `json:"replace,omitempty"`
	AdoptID   int64 `json:"adopt,omitempty"`
	// StatusBefore is the status that a machine to be resized or deleted had before the run. A cancel goes back to it.
	StatusBefore string `json:"power,omitempty"`
	// ResizeTo is the type to change to.
	ResizeTo string `json:"resize,omitempty"`
	// Network is the cluster's, if it has one. Leave is the ID of one that it no longer wants.
	Network        cluster.Resource `json:"network,omitzero"`
	LeaveNetworkID int64            `json:"leave,omitempty"`
	// NATRange and Gateway are for the guest. A server with NATFor becomes the default route, in place of Routed.
	NATRange            string `json:"nat_for,omitempty"`
	Gateway             string `json:"gateway,omitempty"`
	CurrentDefaultRoute string `json:"routed,omitempty"`
	// NATServer names the server that must be ready before this one can reach the internet.
	NATServer string `json:"nat,omitempty"`
	// Volumes has all the server's volumes. Those that need nothing have no Verb.
	Volumes []Step `json:"volumes,omitempty"`
	// FloatingIPs has all that the guest must answer to. Those that stay where they are have no Verb.
	FloatingIPs []Step `json:"floating_ips,omitempty"`
	// Rerun names the unknown tasks that may be installed again.
	Rerun []string `json:"rerun,omitempty"`
	// Markers has the completed tasks of which the host says something else. Remark names those to mark again all the same.
	Markers        []ledger.Marker `json:"markers,omitempty"`
	RewriteMarkers []string        `json:"remark,omitempty"`
}

// CreateOptions is a server to buy.
type CreateOptions struct {
	// Types are tried in order.
	Types []string `json:"types"`
	// Image is a name or an ID. Baked lists the tasks that are completed in it.
	Image          string           `json:"image"`
	BakedTasks     []BakedTask      `json:"baked,omitempty"`
	SSHKey         cluster.Resource `json:"key"`
	PublicKey      string           `json:"public_key"`
	Firewall       cluster.Resource `json:"firewall,omitzero"`
	PlacementGroup cluster.Resource `json:"placement_group,omitzero"`
	// AttachNetworkLater is true if the network has several subnets, between which an order cannot choose.
	AttachNetworkLater bool `json:"join_later,omitempty"`
}

// BakedTask is a task that an image holds.
type BakedTask struct {
	Task    string        `json:"task"`
	Content digest.Digest `json:"content"`
	Inputs  digest.Digest `json:"inputs,omitempty"`
}

// WithResolvedIDs returns the orders with the IDs and addresses of resources that have been made since.
func (o ServerWork) WithResolvedIDs(made cluster.Resources) ServerWork {
	o.Network, o.FloatingIPs = made.Resolve(o.Network), slices.Clone(o.FloatingIPs)
	for i, ip := range o.FloatingIPs {
		o.FloatingIPs[i].Resource = made.Resolve(ip.Resource)
	}
	if o.Create != nil {
		p := *o.Create
		p.SSHKey, p.Firewall, p.PlacementGroup = made.Resolve(p.SSHKey), made.Resolve(p.Firewall), made.Resolve(p.PlacementGroup)
		o.Create = &p
	}
	return o
}
