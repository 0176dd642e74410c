// Package hcloudsim is a stateful stand-in for the Hetzner Cloud API, for the real client to
// talk to over HTTP. Its servers answer SSH on loopback addresses.
package hcloudsim

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/testsuite/simhost"
)

// Options set what Hetzner does not document, and what tests need to vary.
type Options struct {
	// Dir holds the servers' scratch folders.
	Dir string
	// ActionTime is how long each action runs.
	ActionTime time.Duration
	// SSHDelay is how long after "running" a server answers SSH; CloudInit, how long after that it is done.
	SSHDelay, CloudInit time.Duration
	CloudInitFails      bool
	// RateLimit is the size of a project's budget (default 3,600). It refills by one a second.
	RateLimit int
	// ServerQuota limits a project's servers. Zero means no limit.
	ServerQuota int
	// Projects maps the valid tokens to project names. If nil, any token opens one and the same project.
	Projects map[string]string
}

// Cloud is the stand-in. It is an http.Handler for /v1, /stats and /faults.
type Cloud struct {
	options Options
	routes  *http.ServeMux
	firstIP netip.Addr

	mutex    sync.Mutex
	projects map[string]*project
	lastID   int64
	faults   []*Fault
	requests []string
	closed   bool
}

type project struct {
	servers map[int64]*server
	keys    map[int64]*schema.SSHKey
	actions map[int64]*schema.Action
	budget  budget
}

// New returns an empty cloud.
func New(options Options) *Cloud {
	options.RateLimit = cmp.Or(options.RateLimit, 3600)
	c := &Cloud{
		options: options, projects: map[string]*project{}, lastID: 1000,
		// A random block lets several clouds share a machine.
		firstIP: netip.AddrFrom4([4]byte{127, byte(16 + rand.IntN(200)), byte(rand.IntN(200)), 1}),
	}
	c.routes = c.newRoutes()
	return c
}

// Close removes all servers.
func (c *Cloud) Close() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closed = true
	var err error
	for _, p := range c.projects {
		for _, s := range p.servers {
			err = errors.Join(err, s.machine.Remove())
		}
	}
	return err
}

// Requests returns "METHOD /path" for every API request so far.
func (c *Cloud) Requests() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.requests)
}

// Machine returns the machine behind a server, or nil.
func (c *Cloud) Machine(name string) *simhost.Machine {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, p := range c.projects {
		if s := p.serverNamed(name); s != nil {
			return s.machine
		}
	}
	return nil
}

func (c *Cloud) project(token string) *project {
	name, valid := c.options.Projects[token]
	if token == "" || !valid && c.options.Projects != nil {
		return nil
	}
	if c.projects[name] == nil {
		c.projects[name] = &project{
			servers: map[int64]*server{}, keys: map[int64]*schema.SSHKey{}, actions: map[int64]*schema.Action{},
			budget: budget{limit: c.options.RateLimit, fullAt: time.Now()},
		}
	}
	return c.projects[name]
}

// nextID counts across projects and kinds, so an ID never means two things.
func (c *Cloud) nextID() int64 {
	c.lastID++
	return c.lastID
}

// freeIP returns the lowest free address: like Hetzner, it hands a deleted server's to the next.
func (c *Cloud) freeIP() netip.Addr {
	used := map[string]bool{}
	for _, p := range c.projects {
		for _, s := range p.servers {
			used[s.PublicNet.IPv4.IP] = true
		}
	}
	ip := c.firstIP
	for used[ip.String()] {
		ip = ip.Next()
	}
	return ip
}

// later runs do with the lock held, unless the cloud has been closed.
func (c *Cloud) later(delay time.Duration, do func()) {
	time.AfterFunc(delay, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if !c.closed {
			do()
		}
	})
}

// budget is a token bucket, kept as the time at which it will be full again.
type budget struct {
	limit  int
	fullAt time.Time
}

func (b *budget) spend(now time.Time) (remaining int, allowed bool) {
	if b.fullAt.Before(now) {
		b.fullAt = now
	}
	remaining = b.limit - int(math.Ceil(b.fullAt.Sub(now).Seconds()))
	if remaining < 1 {
		return 0, false
	}
	b.fullAt = b.fullAt.Add(time.Second)
	return remaining - 1, true
}
