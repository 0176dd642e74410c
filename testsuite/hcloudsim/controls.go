package hcloudsim

import "time"

// SellOut makes creating or changing to a server type fail with resource_unavailable. The catalogue still calls it available.
func (c *Cloud) SellOut(serverType string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.soldOut[serverType] = true
}

// Retire deprecates a server type everywhere, with its last day in the past. Servers that have it keep it.
func (c *Cloud) Retire(serverType string) {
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

// SetRemaining sets how many requests every project has left, also one that has made none yet.
func (c *Cloud) SetRemaining(n int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.fullAt = time.Now().Add(time.Duration(c.options.RateLimit-n) * time.Second)
	for _, p := range c.projects {
		p.budget.fullAt = c.fullAt
	}
}
