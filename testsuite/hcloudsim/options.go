package hcloudsim

import (
	"cmp"
	"time"
)

// Options set what Hetzner does not document, and what tests need to vary.
type Options struct {
	// Dir holds the scratch folders of servers, volumes and snapshots.
	Dir string
	// Site, if set, makes servers real machines. Without it they are pretend ones, on loopback addresses.
	Site Site
	// ActionTime is how long each action runs.
	ActionTime time.Duration
	// BootTime is how long start_server runs; ShutdownTime, how long after shutdown_server the server is off.
	// Both default to ActionTime.
	BootTime, ShutdownTime time.Duration
	// IgnoreShutdown makes guests ignore the ACPI signal.
	IgnoreShutdown bool
	// SSHDelay is how long after "running" a server answers SSH; CloudInit, how long after that it is done.
	SSHDelay, CloudInit time.Duration
	CloudInitFails      bool
	// RateLimit is the size of a project's budget (default 3,600). It refills by one a second.
	RateLimit int
	// ServerQuota limits a project's servers. Zero means no limit.
	ServerQuota int
	// Projects maps the valid tokens to project names. If nil, any token opens one and the same project.
	Projects map[string]string
	// Contract is what requests and replies are checked against. It defaults to the file that HCLOUD_OPENAPI names, if any.
	Contract *Contract

	// ActionRetention is how long a finished action can be read. Zero means for ever.
	ActionRetention time.Duration
	// LooseLocks keeps the actions of volumes and floating IPs from locking their server, and those of RRSets their zone.
	LooseLocks bool
	// RefuseIdleActions refuses to detach a free volume, or to unassign a free floating IP.
	RefuseIdleActions bool
	// ReassignFloatingIPs lets an assigned floating IP move, in place of floating_ip_assigned.
	ReassignFloatingIPs bool
	// SoldOutInAction reports a sold-out type in the action, after accepting the request.
	SoldOutInAction bool
	// UniqueNetworkNames refuses a second network of the same name.
	UniqueNetworkNames bool
	// OversizedPageIsInvalid answers a per_page above the maximum with the default size, and not the maximum.
	OversizedPageIsInvalid bool
	// FullNetworkCode refuses a network's 101st server (default resource_limit_exceeded).
	FullNetworkCode string
	// FullBalancerCode refuses a service or target that a load balancer has no room for (default resource_limit_exceeded).
	FullBalancerCode string
	// CutOnTargetRemoval ends the connections to a target that is removed. By default they run on.
	CutOnTargetRemoval bool
	// HealthInterval, if set, replaces the interval of every health check.
	HealthInterval time.Duration
	// VolumesPerServer defaults to 16.
	VolumesPerServer int
}

func (o Options) withDefaults() Options {
	o.RateLimit = cmp.Or(o.RateLimit, 3600)
	o.ShutdownTime = cmp.Or(o.ShutdownTime, o.ActionTime)
	o.FullNetworkCode = cmp.Or(o.FullNetworkCode, "resource_limit_exceeded")
	o.FullBalancerCode = cmp.Or(o.FullBalancerCode, "resource_limit_exceeded")
	o.VolumesPerServer = cmp.Or(o.VolumesPerServer, 16)
	return o
}
