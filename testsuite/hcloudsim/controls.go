package hcloudsim

import "time"

// SellOut makes creating a server of a type, or resizing one to it, fail with resource_unavailable.
// The catalogue still lists the type as available.
func (c *Cloud) SellOut(serverType string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.soldOut[serverType] = true
}

// DeprecateServerType deprecates a server type in all locations, with an end date in the past.
// Existing servers keep the type.
func (c *Cloud) DeprecateServerType(serverType string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	t := c.serverType(idOrName(serverType))
	if t != nil {
		t.retire()
	}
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
