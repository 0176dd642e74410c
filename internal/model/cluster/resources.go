package cluster

import (
	"slices"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// Resource points at something in the cluster's Hetzner project. Its ID is zero until it is made.
type Resource struct {
	Kind inventory.Kind `json:"kind"`
	Name string         `json:"name"`
	ID   int64          `json:"id,omitempty"`
	// Address is a floating IP's, a network's range, or a volume's device.
	Address string `json:"address,omitempty"`
}

// Resources has each kind and name once.
type Resources []Resource

func (r Resources) index(of Resource) int {
	return slices.IndexFunc(r, func(other Resource) bool { return other.Kind == of.Kind && other.Name == of.Name })
}

// Put adds or replaces a resource.
func (r *Resources) Put(resource Resource) {
	i := r.index(resource)
	if i >= 0 {
		(*r)[i] = resource
	} else {
		*r = append(*r, resource)
	}
}

// Resolve returns what is known of a resource.
func (r Resources) Resolve(resource Resource) Resource {
	i := r.index(resource)
	if i >= 0 {
		return r[i]
	}
	return resource
}

// IDs returns those of one kind.
func (r Resources) IDs(kind inventory.Kind) (ids []int64) {
	for _, resource := range r {
		if resource.Kind == kind {
			ids = append(ids, resource.ID)
		}
	}
	return ids
}
