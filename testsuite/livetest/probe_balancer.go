package livetest

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	balancerPort  = 8001
	healthTimeout = 3 * time.Minute

	// These count Config.Interval. One is the time that a guest gets to boot, and the other how long a connection must
	// outlast the removal of its target.
	bootIntervals    = 45
	removalIntervals = 30
)

// createBalancer creates a load balancer for the server's SSH port, and attaches it to the network twice.
func (p *probe) createBalancer(ctx context.Context) error {
	created, _, err := p.api.LoadBalancer.Create(ctx, hcloud.LoadBalancerCreateOpts{
		Name:             p.name,
		Labels:           p.labels,
		LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"},
		Location:         p.options.Location,
		Services: []hcloud.LoadBalancerCreateOptsService{{
			Protocol:        hcloud.LoadBalancerServiceProtocolTCP,
			ListenPort:      new(balancerPort),
			DestinationPort: new(probeSSHPort),
			Proxyprotocol:   new(false),
			HealthCheck: &hcloud.LoadBalancerCreateOptsServiceHealthCheck{
				Protocol: hcloud.LoadBalancerServiceProtocolTCP,
				Port:     new(probeSSHPort),
				Interval: new(5 * time.Second),
				Timeout:  new(5 * time.Second),
				Retries:  new(2),
			},
		}},
	})
	if err != nil {
		return err
	}
	p.balancer = created.LoadBalancer
	if err := p.api.Action.WaitFor(ctx, created.Action); err != nil {
		return err
	}

	attach := func() (*hcloud.Action, *hcloud.Response, error) {
		options := hcloud.LoadBalancerAttachToNetworkOpts{Network: p.options.Networks[0]}
		return p.api.LoadBalancer.AttachToNetwork(ctx, p.balancer, options)
	}
	return p.doAndRepeat(ctx, attach)
}

// doAndRepeat sends a request, waits for its action, and sends it again, as a client does that has lost the reply.
func (p *probe) doAndRepeat(ctx context.Context, send func() (*hcloud.Action, *hcloud.Response, error)) error {
	action, _, err := send()
	if err != nil {
		return err
	}
	if err := p.api.Action.WaitFor(ctx, action); err != nil {
		return err
	}
	if repeated, _, err := send(); err == nil {
		return p.api.Action.WaitFor(ctx, repeated)
	}
	return nil
}

// addTarget reads the load balancer until the target is healthy, so that the transcript has each of its states.
func (p *probe) addTarget(ctx context.Context) error {
	// The time until the target is healthy must not include the guest's boot, which the firewall hides from the probe.
	if err := p.pause(ctx, bootIntervals); err != nil {
		return err
	}

	add := func() (*hcloud.Action, *hcloud.Response, error) {
		options := hcloud.LoadBalancerAddServerTargetOpts{Server: p.server, UsePrivateIP: new(true)}
		return p.api.LoadBalancer.AddServerTarget(ctx, p.balancer, options)
	}
	if err := p.doAndRepeat(ctx, add); err != nil {
		return err
	}

	return wait.PollUntilContextTimeout(ctx, p.interval, healthTimeout, true, func(ctx context.Context) (bool, error) {
		latest, _, err := p.api.LoadBalancer.GetByID(ctx, p.balancer.ID)
		if latest == nil || len(latest.Targets) == 0 || len(latest.Targets[0].HealthStatus) == 0 {
			return false, err
		}
		p.balancer = latest
		return latest.Targets[0].HealthStatus[0].Status == hcloud.LoadBalancerTargetHealthStatusStatusHealthy, nil
	})
}

// removeTarget removes the target while a connection to it is open.
func (p *probe) removeTarget(ctx context.Context) error {
	address := net.JoinHostPort(p.balancer.PublicNet.IPv4.IP.String(), strconv.Itoa(balancerPort))
	conn, err := p.recorder.dialSSH(ctx, address)
	p.recorder.noteOutcome(BalancerForwards, "SSH answers", err)
	if err != nil {
		return err
	}
	defer conn.Close()

	remove := func() (*hcloud.Action, *hcloud.Response, error) {
		return p.api.LoadBalancer.RemoveServerTarget(ctx, p.balancer, p.server)
	}
	if err := p.doAndRepeat(ctx, remove); err != nil {
		return err
	}

	if err := p.pause(ctx, removalIntervals); err != nil {
		return err
	}
	p.recorder.noteOutcome(ConnectionStays, "open after "+(removalIntervals*p.interval).String(), conn.checkOpen())
	return nil
}

func (p *probe) pause(ctx context.Context, intervals time.Duration) error {
	select {
	case <-time.After(intervals * p.interval):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
