package hcloudsim

import (
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type balancerType struct {
	schema.LoadBalancerType
	Deprecated omitted `json:"deprecated,omitempty"`
}

func balancerTypes() (all []*balancerType) {
	sizes := []struct {
		name                     string
		services, targets, cents int
	}{{"lb11", 5, 25, 600}, {"lb21", 15, 75, 1800}, {"lb31", 30, 150, 3600}}
	for i, size := range sizes {
		t := schema.LoadBalancerType{
			ID:                      int64(301 + i),
			Name:                    size.name,
			Description:             strings.ToUpper(size.name),
			MaxServices:             size.services,
			MaxTargets:              size.targets,
			MaxConnections:          10_000 << i,
			MaxAssignedCertificates: 2 * size.services,
		}
		for _, location := range locations() {
			t.Prices = append(t.Prices, schema.PricingLoadBalancerTypePrice(hourlyPrice(location.Name, size.cents)))
		}
		all = append(all, &balancerType{LoadBalancerType: t})
	}
	return all
}

// offeredBalancerType finds a type that can still be ordered.
func (c *Cloud) offeredBalancerType(wanted idOrName) (*balancerType, bool) {
	return find(c.balancerTypes, func(t *balancerType) bool {
		isOffered := t.Deprecation == nil || t.Deprecation.UnavailableAfter.After(time.Now())
		return isOffered && wanted.matches(t.ID, t.Name)
	})
}

// DeprecateBalancerType announces the day after which a type cannot be ordered. Existing load balancers keep the type.
func (c *Cloud) DeprecateBalancerType(name string, unavailableAfter time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	t, found := c.offeredBalancerType(idOrName(name))
	if found {
		t.Deprecation = &schema.DeprecationInfo{
			Announced:        unavailableAfter.AddDate(0, -3, 0),
			UnavailableAfter: unavailableAfter,
		}
	}
}
