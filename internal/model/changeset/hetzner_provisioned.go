package changeset

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/kubernetes/provisioned"
	"github.com/slipway/slipway/internal/model/ownership"
)

const (
	keptBecauseImported = "Kubernetes uses it, but did not make it"
	keptBecauseUnknown  = "some Kubernetes made it, perhaps this one; if so, delete it at Hetzner"
)

// deleteProvisioned is for a destroy of the whole cluster. It deletes the load balancers that Kubernetes has made, and
// deletes or keeps its volumes. It must come before the network is deleted.
func (c *cleanup) deleteProvisioned(objects *provisioned.Objects) {
	if objects != nil && objects.Error != "" {
		c.out.warn("Kubernetes cannot say which load balancers and volumes it has made, "+
			"so only those that use the cluster's servers count as its own: %s", objects.Error)
	}

	finder := provisioned.Finder{Project: c.project.Inventory, Owner: c.project.owner, Objects: objects}
	for _, balancer := range c.project.LoadBalancers {
		c.deleteProvisionedBalancer(balancer, finder)
	}
	for _, volume := range c.project.Volumes {
		c.deleteProvisionedVolume(volume, finder)
	}
}

// deleteProvisionedBalancer plans two ways. The cloud controller deletes the load balancer when its Service goes.
// If that has not worked, the removal step does, once the servers are gone and nothing can make another.
func (c *cleanup) deleteProvisionedBalancer(balancer inventory.LoadBalancer, finder provisioned.Finder) {
	target := anyResource{Resource: balancer.Resource, kind: inventory.KindLoadBalancer}
	origin, service := finder.Balancer(balancer)
	if origin == provisioned.Unknown {
		c.listAsKept(target, balancer.Price, keptBecauseUnknown)
	}
	if origin != provisioned.Made {
		return
	}

	c.claimProvisioned(target, balancer.Price)
	if balancer.Protected {
		c.listAsKept(target, balancer.Price, keptBecauseProtected)
		return
	}

	detail := "Kubernetes made it"
	if service != nil {
		detail += fmt.Sprintf(" for Service %s, which is deleted first", service)
		c.out.Work.DeleteServices = append(c.out.Work.DeleteServices, *service)
	}
	c.deletedBalancers[balancer.ID] = true
	c.delete(target, balancer.Price, detail)
}

func (c *cleanup) deleteProvisionedVolume(volume inventory.Volume, finder provisioned.Finder) {
	target := anyResource{Resource: volume.Resource, kind: inventory.KindVolume}
	price := c.project.volumePrice(volume.Size)
	origin, claim := finder.Volume(volume)
	switch origin {
	case provisioned.Unrelated:
		return
	case provisioned.Imported:
		c.listAsKept(target, price, keptBecauseImported)
		return
	case provisioned.Unknown:
		c.listAsKept(target, price, keptBecauseUnknown)
		return
	case provisioned.Made:
	}

	users := c.project.foreignServers(volume.Server)
	if len(users) > 0 {
		c.listAsKept(target, price, "Kubernetes made it, but "+users[0]+" has it")
		return
	}

	c.claimProvisioned(target, price)
	madeFor := "Kubernetes made it"
	if claim != "" {
		madeFor += " for claim " + claim
	}
	switch {
	case volume.Protected:
		c.listAsKept(target, price, keptBecauseProtected)
	case c.options.DeleteVolumes:
		c.delete(target, price, fmt.Sprintf("%d GB, and all the data on it", volume.Size), madeFor)
	default:
		c.listAsKept(target, price, madeFor+"; --delete-volumes deletes it")
	}
}

// claimProvisioned adds a resource to the cluster's bill, and labels it before anything is deleted. Once the servers
// and the API are gone, only that label tells a later destroy whose the resource is.
func (c *cleanup) claimProvisioned(r anyResource, monthly inventory.Money) {
	billed := BilledResource{Kind: r.kind, Name: r.Name, ID: r.ID, Monthly: monthly}
	c.out.Work.Provisioned = append(c.out.Work.Provisioned, billed)
	if c.project.owner.HasProvisioned(r.Labels) {
		return
	}
	c.out.addSetup(Step{
		Verb:          VerbRelabel,
		Resource:      referenceTo(r.kind, r.Resource),
		Labels:        map[string]string{ownership.LabelKubernetes: c.project.owner.Cluster},
		IsProvisioned: true,
	})
}

// provisionedLeftovers lists what is left of the load balancers and volumes that a destroy has found to be, or to be
// perhaps, those of its Kubernetes. A load balancer that Kubernetes made during the destroy has no target afterwards.
func (p hetznerProject) provisionedLeftovers(destroy Result) []BilledResource {
	var resources []BilledResource
	for _, balancer := range p.LoadBalancers {
		billed := BilledResource{
			Kind: inventory.KindLoadBalancer, Name: balancer.Name, ID: balancer.ID, Monthly: balancer.Price,
		}
		if destroy.accountsFor(billed.Kind, billed.ID) {
			resources = append(resources, billed)
		} else if destroy.Work.EndsKubernetes && provisioned.IsAbandoned(balancer) {
			billed.Note = keptBecauseUnknown
			resources = append(resources, billed)
		}
	}
	for _, volume := range p.Volumes {
		if !p.ownsOrInherits(volume.Resource) && destroy.accountsFor(inventory.KindVolume, volume.ID) {
			resources = append(resources, BilledResource{
				Kind: inventory.KindVolume, Name: volume.Name, ID: volume.ID, Monthly: p.volumePrice(volume.Size),
			})
		}
	}
	return resources
}

// accountsFor reports whether a resource is one that Kubernetes has made, or is listed as kept.
func (r *Result) accountsFor(kind inventory.Kind, id int64) bool {
	isSame := func(billed BilledResource) bool { return billed.Kind == kind && billed.ID == id }
	return slices.ContainsFunc(r.Work.Provisioned, isSame) || slices.ContainsFunc(r.Kept, isSame)
}
