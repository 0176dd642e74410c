package changeset

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Cost is the cluster's monthly bill at list prices, without VAT, traffic or backups.
type Cost struct {
	Currency string          `json:"currency"`
	Before   inventory.Money `json:"before"`
	After    inventory.Money `json:"after"`
}

// BilledResource is one thing that costs money.
type BilledResource struct {
	Kind    inventory.Kind  `json:"kind"`
	Name    string          `json:"name"`
	ID      int64           `json:"id"`
	Monthly inventory.Money `json:"monthly"`
	Note    string          `json:"note,omitempty"`
}

// Leftovers is what still costs money after a destroy.
type Leftovers struct {
	Currency string          `json:"currency"`
	Monthly  inventory.Money `json:"monthly"`
	// Items has the first few of Count.
	Count int              `json:"count"`
	Items []BilledResource `json:"items"`
}

// FindLeftovers looks at a project after the destroy that a preview was for.
func FindLeftovers(destroy Result, owner ownership.Owner, project *inventory.Inventory) Leftovers {
	const mostListed = 200
	b := &builder{owner: owner, project: project}
	remains := Leftovers{Currency: project.Currency, Items: []BilledResource{}}
	for _, bill := range b.bills(destroy.Work.ForeignAttachments) {
		i := slices.IndexFunc(destroy.Kept, func(kept BilledResource) bool { return kept.Kind == bill.Kind && kept.ID == bill.ID })
		if i >= 0 {
			bill.Note = destroy.Kept[i].Note
		}
		remains.Monthly, remains.Count = remains.Monthly+bill.Monthly, remains.Count+1
		if remains.Count <= mostListed {
			remains.Items = append(remains.Items, bill)
		}
	}
	return remains
}

// bills lists what the cluster pays for, and the resources with the given IDs.
func (b *builder) bills(others []int64) (bills []BilledResource) {
	add := func(kind inventory.Kind, r inventory.Resource, monthly inventory.Money) {
		bill := (BilledResource{Kind: kind, Name: r.Name, ID: r.ID, Monthly: monthly})
		if b.mine(r) {
			bills = append(bills, bill)
		} else if bill.Note = "not the cluster's"; kind != inventory.KindServer && kind != inventory.KindImage && slices.Contains(others, r.ID) {
			bills = append(bills, bill)
		}
	}
	for _, server := range b.project.Servers {
		add(inventory.KindServer, server.Resource, b.serverPrice(&server))
	}
	for _, volume := range b.project.Volumes {
		add(inventory.KindVolume, volume.Resource, b.volumePrice(volume))
	}
	for _, ip := range b.project.FloatingIPs {
		add(inventory.KindFloatingIP, ip.Resource, b.floatingIPPrice(ip))
	}
	for _, image := range b.project.Images {
		add(inventory.KindImage, imageResource(image), b.project.ImagePricePerGB.Times(image.Size))
	}
	return bills
}

func (b *builder) serverPrice(server *inventory.Server) inventory.Money {
	if server.IPv4 == "" {
		return server.Price
	}
	return server.Price + b.project.IPv4Prices[server.Location]
}

func (b *builder) volumePrice(volume inventory.Volume) inventory.Money {
	return b.project.VolumePricePerGB.Times(float64(volume.Size))
}

func (b *builder) floatingIPPrice(ip inventory.FloatingIP) inventory.Money {
	return b.project.FloatingIPPrices[[2]string{ip.Type, ip.Location}]
}

func (b *builder) price() {
	cost := &Cost{Currency: b.project.Currency, Before: b.Publication.Monthly}
	for _, bill := range b.bills(nil) {
		cost.Before += bill.Monthly
	}
	cost.After = cost.Before
	for _, change := range b.out.Changes {
		cost.After += change.Monthly
	}
	for _, server := range b.project.Servers {
		if b.mine(server.Resource) && server.Price == 0 {
			b.warn("Hetzner lists no price for %s in %s, so the cost leaves those servers out", server.Type, server.Location)
		}
	}
	b.out.Cost = cost
}

// RequestEstimate is what a run would ask of the rate limit.
type RequestEstimate struct {
	Needed int `json:"needed"`
	// Available is what is left of the limit, less the reserve.
	Available int `json:"available"`
	// Wait is how long the run would wait for the limit to refill, at one request a second.
	Wait text.Duration `json:"wait,omitempty"`
}

// estimate counts each write with the reads around it, and a minute of polling.
func (b *builder) estimate() {
	const survey, polling, step, resize, deletion = 12, 50, 4, 8, 3
	if b.project.RateLimit.Limit == 0 {
		return
	}
	needed := survey + len(b.project.Servers)/50 + step*(len(b.out.Work.Setup)+len(b.out.Work.Removals))
	for _, change := range b.out.Changes {
		switch {
		case change.Kind == inventory.KindVolume && change.Action != Delete:
			needed += 2
		case change.Kind != inventory.KindServer:
		case change.Action == Create:
			needed++
		case change.IsDestructive():
			needed += deletion
		default:
			needed += 2
		}
	}
	for _, orders := range b.orders {
		if orders.ResizeTo != "" {
			needed += resize
		} else if orders.Create != nil && orders.Create.AttachNetworkLater {
			needed += step
		}
	}
	if len(b.out.Changes) > 0 {
		needed += polling
	}
	available := max(0, b.project.RateLimit.Remaining-inventory.RateLimitReserve(b.project.RateLimit.Limit))
	b.out.Requests = &RequestEstimate{Needed: needed, Available: available, Wait: text.Duration(time.Duration(max(0, needed-available)) * time.Second)}
}
