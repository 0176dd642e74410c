package hcloudsim

import (
	"fmt"
	"net/http"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func price(cents float64) schema.Price {
	return schema.Price{Net: fmt.Sprintf("%.10f", cents/100), Gross: fmt.Sprintf("%.10f", cents*1.19/100)}
}

// rent is a price by the hour, which reaches its monthly cap after 26 days.
func rent(location string, cents int) schema.PricingServerTypePrice {
	return schema.PricingServerTypePrice{
		Location: location, PriceMonthly: price(float64(cents)), PriceHourly: price(float64(cents) / 624),
		IncludedTraffic: 20 << 40, PricePerTBTraffic: price(100),
	}
}

func (c *Cloud) getPricing(request) reply {
	pricing := schema.Pricing{
		Currency: "EUR", VATRate: "19.000000", ServerBackup: schema.PricingServerBackup{Percentage: "20.000000"},
		Image: schema.PricingImage{PricePerGBMonth: price(1)}, Volume: schema.PricingVolume{PricePerGBPerMonth: price(5)},
		FloatingIP: schema.PricingFloatingIP{PriceMonthly: price(300)}, //nolint:staticcheck // The OpenAPI file still requires it.
	}
	for _, t := range c.serverTypes {
		pricing.ServerTypes = append(pricing.ServerTypes, schema.PricingServerType{ID: t.ID, Name: t.Name, Prices: t.Prices})
	}
	for _, t := range balancerTypes() {
		pricing.LoadBalancerTypes = append(pricing.LoadBalancerTypes, schema.PricingLoadBalancerType{ID: t.ID, Name: t.Name, Prices: t.Prices})
	}
	for _, family := range []struct {
		name              string
		primary, floating int
	}{{"ipv4", 50, 300}, {"ipv6", 0, 100}} {
		primary, floating := schema.PricingPrimaryIP{Type: family.name}, schema.PricingFloatingIPType{Type: family.name}
		for _, l := range locations() {
			cost := rent(l.Name, family.primary)
			primary.Prices = append(primary.Prices, schema.PricingPrimaryIPTypePrice{Location: l.Name, PriceHourly: cost.PriceHourly, PriceMonthly: cost.PriceMonthly})
			floating.Prices = append(floating.Prices, schema.PricingFloatingIPTypePrice{Location: l.Name, PriceMonthly: price(float64(family.floating))})
		}
		pricing.PrimaryIPs, pricing.FloatingIPs = append(pricing.PrimaryIPs, primary), append(pricing.FloatingIPs, floating)
	}
	return object(http.StatusOK, fieldOf("pricing", struct {
		schema.Pricing
		Traffic gone `json:"traffic,omitempty"`
	}{Pricing: pricing}))
}
