package changeset

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// hetznerProject is a reading of a Hetzner project, as one cluster sees it. Its methods only answer questions.
type hetznerProject struct {
	*inventory.Inventory
	owner ownership.Owner
	// wasRead is false for a request that does not involve Hetzner. The inventory is empty then.
	wasRead bool
}

func newHetznerProject(read *inventory.Inventory, owner ownership.Owner) hetznerProject {
	if read == nil {
		return hetznerProject{Inventory: &inventory.Inventory{}, owner: owner}
	}
	return hetznerProject{Inventory: read, owner: owner, wasRead: true}
}

// fullName returns the name at Hetzner for a name in the spec.
func (p hetznerProject) fullName(name string) string {
	return desired.HetznerName(p.owner.Cluster, name)
}

// owns reports whether a resource has the cluster's UID.
func (p hetznerProject) owns(r inventory.Resource) bool { return p.owner.Owns(r.Labels) }

// inherits reports whether the destroy of a cluster of this name has kept a resource for the next one.
func (p hetznerProject) inherits(r inventory.Resource) bool { return p.owner.Inherits(r.Labels) }

func (p hetznerProject) ownsOrInherits(r inventory.Resource) bool { return p.owns(r) || p.inherits(r) }

// checkOwner returns why the cluster must leave a resource alone, or nil.
func (p hetznerProject) checkOwner(kind inventory.Kind, r inventory.Resource) error {
	return p.owner.Check(string(kind)+" "+r.Name, r.Labels)
}

// findOwned returns the cluster's resource of this name, or nil if the name is free.
// It returns an error if the name belongs to someone else's resource.
func findOwned[T inventory.Item](p hetznerProject, kind inventory.Kind, items []T, name string) (*T, error) {
	item := inventory.ByName(items, name)
	if item == nil || p.ownsOrInherits((*item).Base()) {
		return item, nil
	}
	return nil, p.checkOwner(kind, (*item).Base())
}

// checkLocation accepts an empty location, which leaves the choice to Hetzner.
func (p hetznerProject) checkLocation(subject, location string) error {
	if _, exists := p.Zones[location]; exists || location == "" {
		return nil
	}
	suggestion := text.Suggest(location, slices.Sorted(maps.Keys(p.Zones)))
	return fmt.Errorf("%s: there is no location %q%s", subject, location, suggestion)
}

// metadataDifferences says what a step changes of the things that all resources have: name, protection and labels.
func (p hetznerProject) metadataDifferences(actual inventory.Resource, want Step) []string {
	var details []string
	if actual.Name != want.Name {
		details = append(details, "rename from "+actual.Name)
	}

	if want.Protect && !actual.Protected {
		details = append(details, "protect from deletion")
	}
	if !want.Protect && ownership.IsProtectedBySlipway(actual.Protected, actual.Labels) {
		details = append(details, DetailLiftProtection)
	}

	// Any other change corrects the labels too, so they are only mentioned if nothing else differs.
	wantLabels := p.owner.Labels(actual.Labels, ownership.OptionalLabels(), want.Labels)
	if p.inherits(actual) {
		details = append(details, "take it back into use")
	} else if len(details) == 0 && !maps.Equal(actual.Labels, wantLabels) {
		details = append(details, "correct its labels")
	}
	return details
}

// foreignServers describes those of the given servers that exist and are not the cluster's.
func (p hetznerProject) foreignServers(ids ...int64) []string {
	var names []string
	for _, id := range ids {
		live := inventory.ByID(p.Servers, id)
		if live != nil && !p.owns(live.Resource) {
			names = append(names, fmt.Sprintf("server %s (ID %d)", live.Name, id))
		}
	}
	return names
}

// anyResource is a resource together with its kind.
type anyResource struct {
	inventory.Resource
	kind inventory.Kind
}

func withKind[T inventory.Item](kind inventory.Kind, items []T) []anyResource {
	var resources []anyResource
	for _, item := range items {
		resources = append(resources, anyResource{Resource: item.Base(), kind: kind})
	}
	return resources
}

// allResources returns the project's resources of all kinds, whoever owns them.
func (p hetznerProject) allResources() []anyResource {
	resources := slices.Concat(
		withKind(inventory.KindServer, p.Servers),
		withKind(inventory.KindNetwork, p.Networks),
		withKind(inventory.KindFirewall, p.Firewalls),
		withKind(inventory.KindPlacementGroup, p.PlacementGroups),
		withKind(inventory.KindVolume, p.Volumes),
		withKind(inventory.KindFloatingIP, p.FloatingIPs),
		withKind(inventory.KindSSHKey, p.SSHKeys),
	)
	for _, image := range p.Images {
		resources = append(resources, anyResource{Resource: namedImage(image), kind: inventory.KindImage})
	}
	return resources
}

// resourcesWithClusterName returns what shows that a cluster of this name exists, under any UID. What a destroy has
// kept does not show that. Nor does an SSH key, which may have stayed because another cluster borrows it.
func (p hetznerProject) resourcesWithClusterName() []anyResource {
	var resources []anyResource
	for _, r := range p.allResources() {
		hasName := r.Labels[ownership.LabelCluster] == p.owner.Cluster
		if hasName && !p.inherits(r.Resource) && r.kind != inventory.KindSSHKey {
			resources = append(resources, r)
		}
	}
	return resources
}

func referenceTo(kind inventory.Kind, r inventory.Resource) cluster.Resource {
	return cluster.Resource{Kind: kind, Name: r.Name, ID: r.ID}
}

// isNumber reports whether a text consists only of digits, as an ID does.
func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
