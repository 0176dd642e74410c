package publish

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// BalancerConfig is the actual configuration of a load balancer, in terms that fit every provider.
type BalancerConfig struct {
	Settings  BalancerSettings
	Listeners []Listener
	Backends  []Backend
}

// BalancerSettings are the settings of a load balancer as a whole.
type BalancerSettings struct {
	Name      string
	Type      string
	Algorithm string
	// Epoch is the one in its ownership labels.
	Epoch int
	// Disabled is true if its public interface is switched off.
	Disabled bool
	// Protected is true if the provider refuses to delete it.
	Protected bool
	// Detached is true if it is not attached to the network that its targets are on.
	Detached bool
	// Edited is true if it differs from the goal in a way that no other field shows.
	Edited bool
}

// Listener is a port on which a load balancer accepts clients.
type Listener struct {
	Port     int
	Protocol string
	// RedirectPort is a further port that the listener holds, for its redirect to HTTPS, or zero.
	RedirectPort int
	// BackendPort and ProxyProtocol are there for a plan to show. A provider may leave them to Detail.
	BackendPort   int
	ProxyProtocol bool
	// Detail holds all other settings of the listener, in a form of the provider's own. It is only compared.
	Detail string
}

// String returns the listener as in "tcp port 80".
func (l Listener) String() string { return fmt.Sprintf("%s port %d", l.Protocol, l.Port) }

// changesFrom returns those differences from the former listener that can cut its clients off.
func (l Listener) changesFrom(former Listener) []string {
	var changes []string
	if l.Protocol != former.Protocol {
		changes = append(changes, "was "+former.Protocol)
	}
	if l.BackendPort != former.BackendPort {
		changes = append(changes, fmt.Sprintf("backend port %d in place of %d", l.BackendPort, former.BackendPort))
	}
	if l.ProxyProtocol != former.ProxyProtocol {
		changes = append(changes, fmt.Sprintf("proxy_protocol becomes %t", l.ProxyProtocol))
	}
	if l.RedirectPort == 0 && former.RedirectPort != 0 {
		changes = append(changes, "no more redirect")
	}
	return changes
}

func (l Listener) sharesPort(other Listener) bool {
	const udp = string(desired.UDP)
	return l.Port == other.Port && (l.Protocol == udp) == (other.Protocol == udp)
}

// Backend is a destination to which a load balancer sends clients.
type Backend struct {
	// Target identifies the backend at the provider, such as "server 42" or "10.0.0.2:8080".
	Target string
	// Server is empty for a target that is none of the service's servers.
	Server string
	// Private is true if the load balancer uses the server's private address.
	Private  bool
	Disabled bool
}

// String returns the backend's server and target, as far as they are known.
func (b Backend) String() string {
	if b.Server == "" || IsPlaceholder(b.Target) {
		return cmp.Or(b.Server, b.Target)
	}
	return b.Server + " (" + b.Target + ")"
}

func (b Backend) sameTarget(other Backend) bool { return b.Target == other.Target }

// EnabledServers returns the sorted names of the servers to which these backends send clients.
func EnabledServers(backends []Backend) []string {
	var names []string
	for _, backend := range backends {
		if backend.Server != "" && !backend.Disabled {
			names = append(names, backend.Server)
		}
	}
	slices.Sort(names)
	return names
}

// BalancerGoal is the configuration that a load balancer should have.
type BalancerGoal struct {
	Settings BalancerSettings
	// Listeners includes those that are to stay as they are.
	Listeners []Listener
	// Backends are those of the included instances.
	Backends []Backend
	// KeptServers keep the backends that they have, and get no new ones.
	KeptServers []string
	// Cleanup deletes the managed certificates that are left over at the goal.
	Cleanup []BalancerStep
	// NeedsNetwork is true if a new load balancer has to be attached to the cluster's network.
	NeedsNetwork bool
	// MaxListeners and MaxBackends are the limits of the wanted type. Zero means no limit.
	MaxListeners int
	MaxBackends  int
}

// Goal returns a goal in which the backends and the kept servers are set. The provider fills in the rest.
// targetOf returns a member's [Backend.Target], or "" if the provider cannot address that member.
func (r BalancerRequest) Goal(targetOf func(Member) string) BalancerGoal {
	var goal BalancerGoal
	for _, member := range r.Members {
		target := targetOf(member)
		switch {
		case member.Membership == Kept:
			goal.KeptServers = append(goal.KeptServers, member.Server)
		case member.Membership == Included && target != "":
			goal.Backends = append(goal.Backends, Backend{
				Target:  target,
				Server:  member.Server,
				Private: r.Balancer.Hetzner.Private,
			})
		}
	}
	return goal
}

// FinalBackends returns the backends that a load balancer has at the goal, given those that it has now.
// Servers that share a target count once.
func (g BalancerGoal) FinalBackends(actual []Backend) []Backend {
	candidates := slices.Clone(g.Backends)
	for _, backend := range actual {
		if slices.Contains(g.KeptServers, backend.Server) {
			candidates = append(candidates, backend)
		}
	}

	var final []Backend
	for _, backend := range candidates {
		if !slices.ContainsFunc(final, backend.sameTarget) {
			final = append(final, backend)
		}
	}
	return final
}
