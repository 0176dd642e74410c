// Package hcloudsim is a stateful stand-in for the Hetzner Cloud API, which the real client calls over HTTP.
//
// By default each server is a simhost.Machine that answers SSH on a loopback address. With a machine provider,
// such as the lab, the servers are real machines.
//
// Start with Options, Cloud and Fault. To follow a request, read http.go, then resources.go for the routes that all
// resources share, actions.go for asynchronous actions, and clock.go for what lags. Each kind of resource has a file of
// its own.
package hcloudsim

import (
	"errors"
	"fmt"
	"math"
	"net"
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
	// reservation keeps other clouds from using the same loopback addresses. It is nil with a machine provider.
	reservation net.Listener

	mutex      sync.Mutex
	projects   map[string]*project
	lastID     int64
	faults     []*Fault
	requests   []loggedRequest
	violations []string
	closed     bool
	// faultsCleared is closed, and replaced, by ClearFaults.
	faultsCleared chan struct{}

	serverTypes  []*serverType
	systemImages []*image
	soldOut      map[string]bool
	// fullAt is the initial rateLimiter.fullAt of a project that has not sent a request yet.
	fullAt time.Time

	balancerTypes []*balancerType
}

// project holds the resources of one Hetzner project.
type project struct {
	servers      map[int64]*server
	keys         map[int64]*schema.SSHKey
	networks     map[int64]*network
	firewalls    map[int64]*firewall
	groups       map[int64]*schema.PlacementGroup
	volumes      map[int64]*volume
	floatingIPs  map[int64]*schema.FloatingIP
	snapshots    map[int64]*image
	balancers    map[int64]*balancer
	certificates map[int64]*certificate
	zones        map[int64]*zone
	actions      map[int64]*schema.Action
	// pending holds the actions that have not ended.
	pending map[int64]pendingAction
	// deleting holds the servers that are gone from the API, but still have a machine.
	deleting map[int64]*server
	// unreleased holds the servers that have lost their machine too, but not yet their attachments.
	unreleased map[int64]*server
	// systemImages is shared by all projects.
	systemImages []*image
	limiter      rateLimiter
}

// New returns an empty cloud.
func New(options Options) *Cloud {
	c := &Cloud{
		options:       options.withDefaults(),
		projects:      map[string]*project{},
		lastID:        1000,
		serverTypes:   serverTypes(),
		soldOut:       map[string]bool{},
		systemImages:  systemImages(),
		faultsCleared: make(chan struct{}),
	}
	if err := c.chooseAddresses(); err != nil {
		c.violations = append(c.violations, err.Error())
	}
	if options.Contract == nil {
		var err error
		c.options.Contract, err = environmentContract()
		if err != nil {
			c.violations = append(c.violations, err.Error())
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
		for _, s := range p.serversWithMachines() {
			err = errors.Join(err, s.machine.Remove())
		}
		for _, b := range p.balancers {
			p.removeBalancer(b)
		}
	}
	if c.reservation != nil {
		err = errors.Join(err, c.reservation.Close())
		c.reservation = nil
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
			firewalls:    map[int64]*firewall{},
			groups:       map[int64]*schema.PlacementGroup{},
			volumes:      map[int64]*volume{},
			floatingIPs:  map[int64]*schema.FloatingIP{},
			snapshots:    map[int64]*image{},
			balancers:    map[int64]*balancer{},
			certificates: map[int64]*certificate{},
			zones:        map[int64]*zone{},
			pending:      map[int64]pendingAction{},
			deleting:     map[int64]*server{},
			unreleased:   map[int64]*server{},
			systemImages: c.systemImages,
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

func numbered(name string, id int64) string { return fmt.Sprintf("%s-%d", name, id) }

func (c *Cloud) scratchDir(name string, id int64) string {
	return filepath.Join(c.options.Dir, fmt.Sprintf("%s.%d", name, id))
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
