package cluster

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// HetznerProject identifies a Hetzner project. The API has no ID for one, so it is known by what is in it.
type HetznerProject struct {
	// Token is a hash of the last token that was shown to belong to this project.
	Token digest.Digest `json:"token,omitempty"`
	// SSHKeys holds the IDs of SSH keys, which are unique across projects.
	SSHKeys []int64 `json:"ssh_keys,omitempty"`
}

// IsBound reports whether the cluster has used any project yet.
func (p HetznerProject) IsBound() bool {
	return p.Token != ""
}

// Bind replaces the token with the observed one, and adds the SSH keys that were observed with it.
func (p *HetznerProject) Bind(observed HetznerProject) {
	keys := slices.Concat(p.SSHKeys, observed.SSHKeys)
	slices.Sort(keys)

	p.Token = observed.Token
	p.SSHKeys = slices.Compact(keys)
}

// Resource refers to something in the cluster's Hetzner project.
type Resource struct {
	Kind inventory.Kind `json:"kind"`
	Name string         `json:"name"`
	// ID is zero until the resource has been created.
	ID int64 `json:"id,omitempty"`
	// Address is the address of a floating IP, the range of a network, or the device of a volume.
	Address string `json:"address,omitempty"`
}

// Resources holds at most one resource of each kind and name.
type Resources []Resource

// Put adds the resource, or replaces the one of the same kind and name.
func (r *Resources) Put(resource Resource) {
	i := r.index(resource)
	if i < 0 {
		*r = append(*r, resource)
		return
	}
	(*r)[i] = resource
}

// Resolve returns the known resource of the same kind and name, or the argument if there is none.
func (r Resources) Resolve(resource Resource) Resource {
	i := r.index(resource)
	if i < 0 {
		return resource
	}
	return r[i]
}

// IDs returns the IDs of the resources of one kind.
func (r Resources) IDs(kind inventory.Kind) []int64 {
	var ids []int64
	for _, resource := range r {
		if resource.Kind == kind {
			ids = append(ids, resource.ID)
		}
	}
	return ids
}

func (r Resources) index(resource Resource) int {
	return slices.IndexFunc(r, func(other Resource) bool {
		return other.Kind == resource.Kind && other.Name == resource.Name
	})
}
