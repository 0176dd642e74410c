package balancer

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/model/publishing/nginxconf"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// NginxHosts reaches the servers that run nginx.
type NginxHosts struct {
	Nginx ssh.Nginx
	// Target returns how to log in to the server whose state is stored under this name.
	Target func(ctx context.Context, cluster, server string) (sshtarget.Target, error)
}

// nginxBackend is one file in the configuration of nginx on one server.
type nginxBackend struct {
	request publish.BalancerRequest
	hosts   NginxHosts

	site ssh.NginxSite
	// backends are those that the file has.
	backends []publish.Backend
	// stopped is true if nginx was seen not to run.
	stopped bool
}

func (n *nginxBackend) read(ctx context.Context) (*publish.BalancerConfig, error) {
	edge := n.request.Edge
	neverReached := edge.StateName == ""
	// A plan must be able to show the load balancer of a server that the apply is about to create.
	if edge.Gone || neverReached && n.request.DryRun {
		return nil, nil
	}
	if neverReached {
		return nil, errors.New("no run has reached this server yet; run slipway apply")
	}

	target, err := n.hosts.Target(ctx, n.request.Owner.Cluster, edge.StateName)
	if err != nil {
		return nil, failure.Unreachable.Wrap(err)
	}
	n.site = ssh.NginxSite{Target: target, UID: n.request.Owner.UID, Balancer: n.request.Balancer}

	file, err := n.hosts.Nginx.Read(ctx, n.site)
	if err != nil {
		return nil, err
	}
	n.stopped = !file.Running
	if !file.Exists {
		return nil, nil
	}

	labels, actual := nginxconf.Read(file.Content)
	if err := checkOwnership(n.request, labels); err != nil {
		return nil, err
	}
	nginxconf.RenameBackends(actual.Backends, n.request.Members)
	n.backends = actual.Backends

	_, wanted := nginxconf.Goal(n.request, n.backends)
	actual.Settings.Edited = file.Unloaded || file.Content != wanted.String()
	return &actual, nil
}

func (n *nginxBackend) goal(context.Context) (publish.BalancerGoal, error) {
	if err := nginxconf.CheckListenAddress(n.request); err != nil {
		return publish.BalancerGoal{}, err
	}
	goal, _ := nginxconf.Goal(n.request, n.backends)
	return goal, nil
}

// apply writes the whole file, so that all steps take effect in one reload.
func (n *nginxBackend) apply(ctx context.Context, _ []publish.BalancerStep) error {
	_, wanted := nginxconf.Goal(n.request, n.backends)
	running, err := n.hosts.Nginx.Write(ctx, n.site, wanted.String(), n.request.Supersedes)
	if err != nil {
		return err
	}

	n.backends = wanted.Backends
	n.stopped = !running
	return nil
}

func (n *nginxBackend) delete(ctx context.Context) error {
	_, err := n.hosts.Nginx.Write(ctx, n.site, "", nil)
	return err
}

func (n *nginxBackend) describe(outcome *publish.Outcome) {
	outcome.Down = n.stopped

	outcome.Addresses = nil
	address := nginxconf.ClientAddress(n.request)
	if address != "" {
		outcome.Addresses = []string{address}
	}

	outcome.Servers = nil
	if !n.stopped {
		outcome.Servers = publish.EnabledServers(n.backends)
	}
}

func (n *nginxBackend) billing() billing { return billing{} }

func (n *nginxBackend) verify() error {
	if n.stopped {
		return fmt.Errorf("nginx does not run, going by %s; start it, or set load_balancer.nginx.pid_file",
			n.request.Balancer.Nginx.PIDFile)
	}
	return nil
}
