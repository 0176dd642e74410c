package hetznerapi

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

func catalogueOf(types []*hcloud.ServerType, locations []*hcloud.Location, pricing hcloud.Pricing) inventory.Catalogue {
	catalogue := inventory.Catalogue{
		Types:            convertListing(types, serverTypeOf),
		Zones:            map[string]string{},
		Currency:         pricing.Currency,
		IPv4Prices:       map[string]inventory.Money{},
		FloatingIPPrices: map[[2]string]inventory.Money{},
		VolumePricePerGB: inventory.ParseMoney(pricing.Volume.PerGBMonthly.Net),
		ImagePricePerGB:  inventory.ParseMoney(pricing.Image.PerGBMonth.Net),
	}
	for _, location := range locations {
		catalogue.Zones[location.Name] = string(location.NetworkZone)
	}

	for _, family := range pricing.PrimaryIPs {
		if family.Type != "ipv4" {
			continue
		}
		for _, price := range family.Pricings {
			catalogue.IPv4Prices[price.Location] = inventory.ParseMoney(price.Monthly.Net)
		}
	}
	for _, family := range pricing.FloatingIPs {
		for _, price := range family.Pricings {
			typeAndLocation := [2]string{string(family.Type), price.Location.Name}
			catalogue.FloatingIPPrices[typeAndLocation] = inventory.ParseMoney(price.Monthly.Net)
		}
	}
	return catalogue
}

// serverTypeOf ignores whether the API calls a type available, since only a create request can tell for sure.
func serverTypeOf(t *hcloud.ServerType) inventory.ServerType {
	serverType := inventory.ServerType{
		Resource:         inventory.Resource{ID: t.ID, Name: t.Name},
		Architecture:     string(t.Architecture),
		Disk:             t.Disk,
		Prices:           map[string]inventory.Money{},
		UnavailableAfter: map[string]time.Time{},
	}
	for _, price := range t.Pricings {
		serverType.Prices[locationName(price.Location)] = inventory.ParseMoney(price.Monthly.Net)
	}
	for _, offer := range t.Locations {
		location := locationName(offer.Location)
		if !isRetired(offer.Deprecation) {
			serverType.Locations = append(serverType.Locations, location)
		}
		if offer.IsDeprecated() {
			serverType.UnavailableAfter[location] = offer.UnavailableAfter()
		}
	}
	return serverType
}

func isRetired(deprecation *hcloud.DeprecationInfo) bool {
	return deprecation != nil && !deprecation.UnavailableAfter.After(time.Now())
}
