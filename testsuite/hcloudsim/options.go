package hcloudsim

import (
	"cmp"
	"time"
)

// DefaultClockSpeed makes a resize take about half a second.
const DefaultClockSpeed = 300

// Options choose the behaviour that Hetzner does not document, and the values that tests need to vary.
type Options struct {
	// Dir holds the scratch directories of servers, volumes and snapshots.
	Dir string
	// Provider, if set, makes servers real machines. Without it they are simulated, on loopback addresses.
	Provider MachineProvider
	// ActionTime is how long each action runs.
	ActionTime time.Duration
	// ClockSpeed is how many times as fast as real time the stand-in's clock runs (default 300). That clock times
	// resizes, the lag of a new server's attachments, and the next three defaults. The options themselves are real time.
	ClockSpeed int
	// BootTime is how long start_server runs. It defaults to 10 seconds of the clock, or to ActionTime if that is longer.
	BootTime time.Duration
	// InterfaceDelay is how long after attach_to_network a running guest has its private interface. A simulated guest
	// with a public address also has it that long after each boot. It defaults to 20 seconds of the clock.
	InterfaceDelay time.Duration
	// ReleaseTime is how long after delete_server has ended the server still holds its volumes, firewalls, floating
	// IPs and private addresses, and is listed in its placement group. It defaults to 30 seconds of the clock.
	ReleaseTime time.Duration
	// ShutdownTime is how long after shutdown_server has ended the server is off. It defaults to ActionTime.
	ShutdownTime time.Duration
	// IgnoreShutdown makes guests ignore the ACPI signal.
	IgnoreShutdown bool
	// SSHDelay is how long after its status becomes "running" a server answers SSH.
	SSHDelay time.Duration
	// CloudInit is how long cloud-init runs after that.
	CloudInit time.Duration
	// CloudInitFails makes cloud-init end with an error.
	CloudInitFails bool
	// RateLimit is how many requests a project can send in a burst (default 3,600). It gains one more each second.
	RateLimit int
	// ServerQuota limits a project's servers. Zero means no limit.
	ServerQuota int
	// Projects maps the valid tokens to project names. If it is nil, every token is valid and all share one project.
	Projects map[string]string
	// Contract validates requests and responses. It defaults to the file that HCLOUD_OPENAPI names, if any.
	Contract *Contract

	// ActionRetention is how long a finished action can be read. Zero means for ever.
	ActionRetention time.Duration
	// LooseLocks keeps the actions of volumes and floating IPs from locking their server. It also lets changes to
	// RRSets queue while their zone is locked.
	LooseLocks bool
	// RefuseIdleActions refuses to detach a free volume, or to unassign a free floating IP.
	RefuseIdleActions bool
	// ReassignFloatingIPs lets an assigned floating IP move. By default that fails with floating_ip_assigned.
	ReassignFloatingIPs bool
	// SoldOutInAction reports a sold-out type in the action, after accepting the request.
	SoldOutInAction bool
	// FailedServerTime is how long a server whose create_server has failed is still listed, as off.
	FailedServerTime time.Duration
	// UniqueNetworkNames refuses a second network of the same name.
	UniqueNetworkNames bool
	// OversizedPageIsInvalid treats a per_page above the maximum as the default size. Otherwise it is the maximum.
	OversizedPageIsInvalid bool
	// FullNetworkCode is the error code for a network's 101st server (default resource_limit_exceeded).
	FullNetworkCode string
	// FullBalancerCode is the error code for a service or a target that exceeds the load balancer's limits
	// (default resource_limit_exceeded).
	FullBalancerCode string
	// CutOnTargetRemoval closes the connections to a target that is removed. By default they stay open.
	CutOnTargetRemoval bool
	// HealthInterval, if set, replaces the interval of every health check.
	HealthInterval time.Duration
	// IssueTime is how long a managed certificate stays pending. It defaults to ActionTime.
	IssueTime time.Duration
	// VolumesPerServer defaults to 16.
	VolumesPerServer int
}

func (o Options) withDefaults() Options {
	o.ClockSpeed = cmp.Or(o.ClockSpeed, DefaultClockSpeed)
	o.BootTime = cmp.Or(o.BootTime, max(o.ActionTime, o.scaled(bootTime)))
	o.InterfaceDelay = cmp.Or(o.InterfaceDelay, o.scaled(interfaceDelay))
	o.ReleaseTime = cmp.Or(o.ReleaseTime, o.scaled(releaseTime))
	o.RateLimit = cmp.Or(o.RateLimit, 3600)
	o.ShutdownTime = cmp.Or(o.ShutdownTime, o.ActionTime)
	o.FullNetworkCode = cmp.Or(o.FullNetworkCode, "resource_limit_exceeded")
	o.FullBalancerCode = cmp.Or(o.FullBalancerCode, "resource_limit_exceeded")
	o.VolumesPerServer = cmp.Or(o.VolumesPerServer, 16)
	return o
}
