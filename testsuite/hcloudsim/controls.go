package hcloudsim

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// SellOut makes creating a server of a type, or resizing one to it, fail with resource_unavailable.
// The catalogue still lists the type as available.
func (c *Cloud) SellOut(serverType string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.soldOut[serverType] = true
}

// Deprecate deprecates a system image, or a server type in all locations, and reports whether there is one of that
// name. It can still be ordered until unavailableAfter. Existing servers keep it.
func (c *Cloud) Deprecate(name string, unavailableAfter time.Time) (found bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	end := unavailableAfter.UTC().Truncate(time.Second)
	deprecation := &schema.DeprecationInfo{Announced: end.AddDate(0, -3, 0), UnavailableAfter: end}
	for _, i := range c.systemImages {
		if i.name() == name {
			i.Deprecation = deprecation
			found = true
		}
	}
	t := c.serverType(idOrName(name))
	if t != nil {
		t.deprecate(deprecation)
	}
	return found || t != nil
}

// DeprecateServerType deprecates a server type with an end date in the past.
func (c *Cloud) DeprecateServerType(serverType string) {
	c.Deprecate(serverType, time.Now().AddDate(0, -1, 0))
}

// SetServerQuota changes Options.ServerQuota.
func (c *Cloud) SetServerQuota(n int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.options.ServerQuota = n
}

// SetRemainingRequests sets how many requests each project has left of its rate limit, including projects not used yet.
func (c *Cloud) SetRemainingRequests(n int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.fullAt = time.Now().Add(time.Duration(c.options.RateLimit-n) * time.Second)
	for _, p := range c.projects {
		p.limiter.fullAt = c.fullAt
	}
}
