package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Cost is the cluster's monthly bill at list prices, without VAT, traffic or backups.
type Cost struct {
	Currency string          `json:"currency"`
	Before   inventory.Money `json:"before"`
	After    inventory.Money `json:"after"`
}

// BilledResource is one resource that costs money.
type BilledResource struct {
	Kind    inventory.Kind  `json:"kind"`
	Name    string          `json:"name"`
	ID      int64           `json:"id"`
	Monthly inventory.Money `json:"monthly"`
	// Note says why the resource is not deleted.
	Note string `json:"note,omitempty"`
}

// Leftovers is what still costs money after a destroy.
type Leftovers struct {
	Currency string          `json:"currency"`
	Monthly  inventory.Money `json:"monthly"`
	// Count is the number of resources. Items lists only the first of them if there are very many.
	Count int              `json:"count"`
	Items []BilledResource `json:"items"`
}

// FindLeftovers takes the result of a destroy, and a reading of the project from after that destroy has run.
func FindLeftovers(destroy Result, owner ownership.Owner, read *inventory.Inventory) Leftovers {
	const maxItems = 200
	project := newHetznerProject(read, owner)
	leftovers := Leftovers{Currency: project.Currency, Items: []BilledResource{}}

	remaining := project.billedResources(destroy.Work.ForeignAttachments)
	for _, billed := range slices.Concat(remaining, project.provisionedLeftovers(destroy)) {
		isSame := func(r BilledResource) bool { return r.Kind == billed.Kind && r.ID == billed.ID }
		kept := slices.IndexFunc(destroy.Kept, isSame)
		if kept >= 0 {
			billed.Note = destroy.Kept[kept].Note
		}
		leftovers.Monthly += billed.Monthly
		leftovers.Count++
		if leftovers.Count <= maxItems {
			leftovers.Items = append(leftovers.Items, billed)
		}
	}
	return leftovers
}

// addCost adds up what the cluster costs now, and what the changes add to that. The load balancers are not in the
// inventory, so their present cost comes from the publisher.
func addCost(project hetznerProject, balancerCost inventory.Money, out *draft) {
	before := balancerCost
	for _, billed := range slices.Concat(project.billedResources(nil), out.Work.Provisioned) {
		before += billed.Monthly
	}
	after := before
	for _, change := range out.Changes {
		after += change.Monthly
	}
	out.Cost = &Cost{Currency: project.Currency, Before: before, After: after}

	for _, live := range project.Servers {
		if project.ownsOrInherits(live.Resource) && live.Price == 0 {
			out.warn("Hetzner lists no price for %s in %s, so the cost leaves those servers out", live.Type, live.Location)
		}
	}
}

// billedResources lists what the cluster pays for, and also others' volumes and floating IPs with the given IDs.
func (p hetznerProject) billedResources(foreignAttachments []int64) []BilledResource {
	var resources []BilledResource
	add := func(kind inventory.Kind, r inventory.Resource, monthly inventory.Money) {
		billed := BilledResource{Kind: kind, Name: r.Name, ID: r.ID, Monthly: monthly}
		isAttachment := kind == inventory.KindVolume || kind == inventory.KindFloatingIP
		if p.ownsOrInherits(r) {
			resources = append(resources, billed)
		} else if isAttachment && slices.Contains(foreignAttachments, r.ID) {
			billed.Note = "not the cluster's"
			resources = append(resources, billed)
		}
	}

	for _, live := range p.Servers {
		add(inventory.KindServer, live.Resource, p.serverPrice(&live))
	}
	for _, volume := range p.Volumes {
		add(inventory.KindVolume, volume.Resource, p.volumePrice(volume.Size))
	}
	for _, ip := range p.FloatingIPs {
		add(inventory.KindFloatingIP, ip.Resource, p.floatingIPPrice(ip.Type, ip.Location))
	}
	for _, image := range p.Images {
		add(inventory.KindImage, namedImage(image), p.imagePrice(image))
	}
	return resources
}

// serverPrice includes the server's IPv4 address, which Hetzner bills separately.
func (p hetznerProject) serverPrice(live *inventory.Server) inventory.Money {
	if live.IPv4 == "" {
		return live.Price
	}
	return live.Price + p.IPv4Prices[live.Location]
}

func (p hetznerProject) volumePrice(sizeGB int) inventory.Money {
	return p.VolumePricePerGB.Times(float64(sizeGB))
}

func (p hetznerProject) floatingIPPrice(ipType, location string) inventory.Money {
	return p.FloatingIPPrices[[2]string{ipType, location}]
}

func (p hetznerProject) imagePrice(image inventory.Image) inventory.Money {
	return p.ImagePricePerGB.Times(image.Size)
}
