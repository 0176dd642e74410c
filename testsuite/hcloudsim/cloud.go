// Package hcloudsim is a stateful stand-in for the Hetzner Cloud API, which the real client calls over HTTP.
//
// By default each server is a simhost.Machine that answers SSH on a loopback address. With a machine provider,
// such as the lab, the servers are real machines.
//
// Start with Options, Cloud and Fault. To follow a request, read http.go, then resources.go for the routes that all
// resources share, and actions.go for asynchronous actions. Each kind of resource has a file of its own.
package hcloudsim

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/testsuite/simhost"
)

// Cloud is the stand-in. It is an http.Handler for /v1, /stats and /faults.
type Cloud struct {
	options Options
	routes  *http.ServeMux
	firstIP netip.Addr

	mutex      sync.Mutex
	projects   map[string]*project
	lastID     int64
	faults     []*Fault
	requests   []loggedRequest
	violations []string
	closed     bool

	serverTypes []*serverType
	soldOut     map[string]bool
	// fullAt is the initial rateLimiter.fullAt of a project that has not sent a request yet.
	fullAt time.Time
}

// project holds the resources of one Hetzner project.
type project struct {
	servers      map[int64]*server
	keys         map[int64]*schema.SSHKey
	networks     map[int64]*network
	firewalls    map[int64]*schema.Firewall
	groups       map[int64]*schema.PlacementGroup
	volumes      map[int64]*volume
	floatingIPs  map[int64]*schema.FloatingIP
	snapshots    map[int64]*image
	balancers    map[int64]*balancer
	certificates map[int64]*certificate
	zones        map[int64]*zone
	actions      map[int64]*schema.Action
	// lastAction holds a channel for each locked resource. It is closed when the resource's newest action ends.
	lastAction map[int64]chan struct{}
	limiter    rateLimiter
}

// New returns an empty cloud.
func New(options Options) *Cloud {
	c := &Cloud{
		options:     options.withDefaults(),
		projects:    map[string]*project{},
		lastID:      1000,
		serverTypes: serverTypes(),
		soldOut:     map[string]bool{},
		// A random block of loopback addresses lets several clouds run on one machine.
		firstIP: netip.AddrFrom4([4]byte{127, byte(16 + rand.IntN(200)), byte(rand.IntN(200)), 1}),
	}
	if options.Provider != nil {
		c.firstIP = options.Provider.FirstIP()
	}
	if options.Contract == nil {
		var err error
		c.options.Contract, err = environmentContract()
		if err != nil {
			c.violations = []string{err.Error()}
		}
	}
	c.routes = c.newRoutes()
	return c
}

// Close removes all servers and load balancers.
func (c *Cloud) Close() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closed = true
	var err error
	for _, p := range c.projects {
		for _, s := range p.servers {
			err = errors.Join(err, s.machine.Remove())
		}
		for _, b := range p.balancers {
			p.removeBalancer(b)
		}
	}
	return err
}

// Machine returns the simulated machine of the named server, or nil if there is none.
func (c *Cloud) Machine(name string) *simhost.Machine {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, p := range c.projects {
		s := serverKind().byName(p, name)
		if s != nil {
			return s.simulated()
		}
	}
	return nil
}

// project returns the project that a token belongs to, and creates it on first use. It is nil for an invalid token.
func (c *Cloud) project(token string) *project {
	name, valid := c.options.Projects[token]
	if token == "" || !valid && c.options.Projects != nil {
		return nil
	}
	if c.projects[name] == nil {
		c.projects[name] = &project{
			servers:      map[int64]*server{},
			keys:         map[int64]*schema.SSHKey{},
			actions:      map[int64]*schema.Action{},
			networks:     map[int64]*network{},
			firewalls:    map[int64]*schema.Firewall{},
			groups:       map[int64]*schema.PlacementGroup{},
			volumes:      map[int64]*volume{},
			floatingIPs:  map[int64]*schema.FloatingIP{},
			snapshots:    map[int64]*image{},
			balancers:    map[int64]*balancer{},
			certificates: map[int64]*certificate{},
			zones:        map[int64]*zone{},
			lastAction:   map[int64]chan struct{}{},
			limiter:      rateLimiter{limit: c.options.RateLimit, fullAt: c.fullAt},
		}
	}
	return c.projects[name]
}

// nextID returns an ID that is unique across all projects and kinds of resource.
func (c *Cloud) nextID() int64 {
	c.lastID++
	return c.lastID
}

func (c *Cloud) usedIPs() map[string]bool {
	used := map[string]bool{}
	for _, p := range c.projects {
		for _, s := range p.servers {
			used[s.machine.IP()] = true
		}
		for _, f := range p.floatingIPs {
			used[f.IP] = true
		}
		for _, b := range p.balancers {
			used[b.PublicNet.IPv4.IP] = true
		}
	}
	return used
}

// freeIP returns the lowest free address. As at Hetzner, the next server reuses the address of a deleted one.
func (c *Cloud) freeIP() netip.Addr {
	ip := c.firstIP
	used := c.usedIPs()
	for used[ip.String()] {
		ip = ip.Next()
	}
	return ip
}

// ipv6Prefix returns a prefix in the range that is reserved for documentation. Nothing listens there.
func ipv6Prefix(id int64) string {
	return netip.MustParseAddr(fmt.Sprintf("2001:db8:%x:%x::", id>>16, id&0xffff)).String()
}

func numbered(name string, id int64) string { return fmt.Sprintf("%s-%d", name, id) }

func (c *Cloud) scratchDir(name string, id int64) string {
	return filepath.Join(c.options.Dir, fmt.Sprintf("%s.%d", name, id))
}

// afterDelay calls do after a delay, with the lock held, unless the cloud has been closed by then.
func (c *Cloud) afterDelay(delay time.Duration, do func()) {
	time.AfterFunc(delay, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if !c.closed {
			do()
		}
	})
}

// rateLimiter is a token bucket that gains one token a second. Its state is the time at which it will be full again.
type rateLimiter struct {
	limit  int
	fullAt time.Time
}

func (b *rateLimiter) take(now time.Time) (remaining int, allowed bool) {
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
