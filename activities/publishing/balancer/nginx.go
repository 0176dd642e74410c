package balancer

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/nginxconf"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Edges reaches the servers that run nginx.
type Edges struct {
	Nginx ssh.Nginx
	// Target says how to reach the server whose state is under a name.
	Target func(ctx context.Context, cluster, server string) (protocol.Target, error)
}

// nginx is a file in the configuration of nginx on one server.
type nginx struct {
	order publish.BalancerRequest
	edges Edges
	site  ssh.NginxSite
	// backends are those in the file; wanted is the file at its goal.
	backends []publish.Backend
	wanted   nginxconf.File
	stopped  bool
}

func (n *nginx) read(ctx context.Context) (*publish.BalancerConfig, error) {
	edge := n.order.Edge
	if edge.Gone || edge.StateName == "" && n.order.DryRun {
		return nil, nil
	}
	if edge.StateName == "" {
		return nil, errors.New("Slipway has yet to reach this server; run slipway apply") //nolint:staticcheck // It is a name.
	}
	target, err := n.edges.Target(ctx, n.order.Owner.Cluster, edge.StateName)
	if err != nil {
		return nil, failure.Unreachable.Wrap(err)
	}
	n.site = ssh.NginxSite{Target: target, UID: n.order.Owner.UID, Balancer: n.order.Balancer}
	file, err := n.edges.Nginx.Read(ctx, n.site)
	n.stopped = !file.Running
	if err != nil || !file.Exists {
		return nil, err
	}
	labels, actual := nginxconf.Read(file.Content)
	if err := publish.CheckOwnership(n.order.Owner, labels, "load_balancer.name"); err != nil {
		return nil, clash{err}
	}
	for i, backend := range actual.Backends {
		at := slices.IndexFunc(n.order.Members, func(m publish.Member) bool { return m.FormerName != "" && m.FormerName == backend.Server })
		if at >= 0 {
			actual.Backends[i].Server = n.order.Members[at].Server
		}
	}
	n.backends = actual.Backends
	_, wanted := n.plan()
	actual.Settings.Edited = file.Unloaded || file.Content != wanted.String()
	return &actual, nil
}

func (n *nginx) plan() (publish.BalancerGoal, nginxconf.File) {
	goal := n.order.Goal(func(member publish.Member) string {
		if member.Address == "" {
			return ""
		}
		return net.JoinHostPort(member.Address, strconv.Itoa(member.Port))
	})
	file := nginxconf.File{Owner: n.order.Owner, Balancer: n.order.Balancer, Listen: n.listen(), Backends: goal.FinalBackends(n.backends)}
	goal.Settings, goal.Listener = publish.BalancerSettings{Algorithm: n.order.Balancer.Algorithm, Epoch: n.order.Owner.Epoch}, file.Listener()
	return goal, file
}

func (n *nginx) listen() string {
	listen := n.order.Balancer.Nginx.Listen
	switch {
	case listen == "public" || listen == "private":
		return n.order.Edge.Address(listen == "private")
	case listen == "" && strings.Contains(n.order.Edge.Public, ":"):
		return "::"
	default:
		return listen
	}
}

func (n *nginx) goal(context.Context) (goal publish.BalancerGoal, err error) {
	// Listening everywhere instead could open a private service to the world.
	asked := n.order.Balancer.Nginx.Listen
	if asked != "" && n.listen() == "" {
		return goal, errors.New("the server has no " + asked + " address to listen on; change load_balancer.listen")
	}
	goal, n.wanted = n.plan()
	return goal, nil
}

// take makes all steps in one reload.
func (n *nginx) take(ctx context.Context, _ []publish.BalancerStep) error {
	running, err := n.edges.Nginx.Write(ctx, n.site, n.wanted.String(), n.order.Supersedes)
	if err == nil {
		n.backends, n.stopped = n.wanted.Backends, !running
	}
	return err
}

func (n *nginx) remove(ctx context.Context) error {
	_, err := n.edges.Nginx.Write(ctx, n.site, "", nil)
	return err
}

func (n *nginx) describe(outcome *publish.Outcome) {
	address := n.listen()
	if address == "" || address == "::" {
		address = cmp.Or(n.order.Edge.Public, n.order.Edge.Private)
	}
	outcome.Addresses, outcome.Servers, outcome.Down = nil, nil, n.stopped
	if address != "" {
		outcome.Addresses = []string{address}
	}
	if !n.stopped {
		outcome.Servers = servers(n.backends)
	}
}

func (n *nginx) bill() (int64, inventory.Money, inventory.Money) { return 0, 0, 0 }

func (n *nginx) verify() error {
	if n.stopped {
		return errors.New("nginx does not run, going by " + n.order.Balancer.Nginx.PIDFile + "; start it, or set load_balancer.nginx.pid_file")
	}
	return nil
}
