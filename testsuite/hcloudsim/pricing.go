package hcloudsim

import (
	"fmt"
	"net/http"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func price(cents float64) schema.Price {
	return schema.Price{Net: fmt.Sprintf("%.10f", cents/100), Gross: fmt.Sprintf("%.10f", cents*1.19/100)}
}

// hourlyPrice returns an hourly price that reaches its monthly cap, given in cents, after 26 days.
func hourlyPrice(location string, cents int) schema.PricingServerTypePrice {
	return schema.PricingServerTypePrice{
		Location:          location,
		PriceMonthly:      price(float64(cents)),
		PriceHourly:       price(float64(cents) / 624),
		IncludedTraffic:   20 << 40,
		PricePerTBTraffic: price(100),
	}
}

func (c *Cloud) getPricing(request) response {
	pricing := schema.Pricing{
		Currency:     "EUR",
		VATRate:      "19.000000",
		ServerBackup: schema.PricingServerBackup{Percentage: "20.000000"},
		Image:        schema.PricingImage{PricePerGBMonth: price(1)},
		Volume:       schema.PricingVolume{PricePerGBPerMonth: price(5)},
	}
	//nolint:staticcheck // The OpenAPI file still requires this field.
	pricing.FloatingIP = schema.PricingFloatingIP{PriceMonthly: price(300)}

	for _, t := range c.serverTypes {
		pricing.ServerTypes = append(pricing.ServerTypes, schema.PricingServerType{
			ID:     t.ID,
			Name:   t.Name,
			Prices: t.Prices,
		})
	}
	for _, t := range balancerTypes() {
		pricing.LoadBalancerTypes = append(pricing.LoadBalancerTypes, schema.PricingLoadBalancerType{
			ID:     t.ID,
			Name:   t.Name,
			Prices: t.Prices,
		})
	}

	families := []struct {
		name              string
		primary, floating int
	}{{"ipv4", 50, 300}, {"ipv6", 0, 100}}
	for _, family := range families {
		primary := schema.PricingPrimaryIP{Type: family.name}
		floating := schema.PricingFloatingIPType{Type: family.name}
		for _, l := range locations() {
			cost := hourlyPrice(l.Name, family.primary)
			primary.Prices = append(primary.Prices, schema.PricingPrimaryIPTypePrice{
				Location:     l.Name,
				PriceHourly:  cost.PriceHourly,
				PriceMonthly: cost.PriceMonthly,
			})
			floating.Prices = append(floating.Prices, schema.PricingFloatingIPTypePrice{
				Location:     l.Name,
				PriceMonthly: price(float64(family.floating)),
			})
		}
		pricing.PrimaryIPs = append(pricing.PrimaryIPs, primary)
		pricing.FloatingIPs = append(pricing.FloatingIPs, floating)
	}

	body := struct {
		schema.Pricing
		Traffic omitted `json:"traffic,omitempty"`
	}{Pricing: pricing}
	return object(http.StatusOK, fieldOf("pricing", body))
}
