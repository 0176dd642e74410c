package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Scope says what has to be observed before a pass.
type Scope struct {
	Owner ownership.Owner `json:"owner"`
	Source
	// OnlyServers, if set, limits the observation to the services in which these servers have a part.
	OnlyServers []string `json:"only,omitempty"`
	// Edges are further servers to observe: the state refers to them, but the desired state may not.
	Edges []string `json:"edges,omitempty"`
	// RunNonces identify the runs that hold drain marks.
	RunNonces []string `json:"nonces,omitempty"`
	SkipSSH   bool     `json:"skip_ssh,omitempty"`
	// Discover asks for the Hetzner project to be searched for resources that carry the cluster's labels.
	Discover bool `json:"restock,omitempty"`
}

// Scope returns the scope of the next pass: the services of the named servers or, with no names, everything.
func (s *State) Scope(onlyServers ...string) Scope {
	scope := Scope{
		Owner:       s.Owner,
		Source:      s.Source,
		OnlyServers: onlyServers,
		Edges:       s.Edges(),
		Discover:    len(onlyServers) == 0 && s.needsDiscovery(),
	}
	scope.Credentials = cmp.Or(s.NewestCredentials, s.Credentials)

	for _, mark := range s.DrainMarks {
		if !slices.Contains(scope.RunNonces, mark.Nonce) {
			scope.RunNonces = append(scope.RunNonces, mark.Nonce)
		}
	}
	return scope
}

// ProbeScope returns the scope for probing all published services outside a pass, which needs no discovery.
func (s *State) ProbeScope() Scope {
	scope := s.Scope()
	scope.Discover = false
	return scope
}

// needsDiscovery reports whether the cluster's state has been recovered since the project was last searched.
// The epoch starts at 1, and only a recovery raises it.
func (s *State) needsDiscovery() bool {
	return s.Epoch > max(1, s.DiscoveredEpoch)
}

// Filter returns the services that are in scope.
func (s Scope) Filter(services desired.Services) desired.Services {
	return slices.DeleteFunc(slices.Clone(services), func(service desired.Service) bool { return !s.includes(service) })
}

func (s Scope) includes(service desired.Service) bool {
	if len(s.OnlyServers) == 0 {
		return true
	}
	isNamed := func(server string) bool { return slices.Contains(s.OnlyServers, server) }
	return slices.ContainsFunc(service.Servers(), isNamed)
}

// NewObservation returns an observation of those services that are in scope, with nothing observed yet.
func (s Scope) NewObservation(all desired.Services) Observation {
	return Observation{
		Services:   s.Filter(all),
		Partial:    len(s.OnlyServers) > 0,
		SkipSSH:    s.SkipSSH,
		UptimeTick: UptimeTick(all),
	}
}

// ServerNames returns the servers to observe for these services. A name may occur more than once.
func (s Scope) ServerNames(services desired.Services) []string {
	names := slices.Clone(s.Edges)
	for _, service := range services {
		names = append(names, service.Servers()...)
	}
	return names
}

// Observation is the input of a pass: the desired services, and what was seen of their servers.
type Observation struct {
	Services desired.Services `json:"services,omitempty"`
	// APIServices names the services in front of the Kubernetes API.
	APIServices []string `json:"api_services,omitempty"`
	// Partial is true if the desired state may have further services, which the pass must leave alone.
	Partial bool `json:"partial,omitempty"`
	// SkipSSH is true if the pass must not log in to any server.
	SkipSSH bool `json:"skip_ssh,omitempty"`
	// Servers are sorted by name.
	Servers []Server `json:"machines,omitempty"`
	// Probes[i][j] is the probe of Services[i].Instances[j].
	Probes [][]Probe `json:"probes,omitempty"`
	// EndedRuns has the nonces of the runs that have ended and left drain marks behind.
	EndedRuns []string `json:"ended,omitempty"`
	// Discovered is set if the Hetzner project was searched.
	Discovered *Discovered `json:"stock,omitempty"`
	// UptimeTick is computed from all services of the desired state, even in a partial observation.
	UptimeTick time.Duration `json:"uptime_tick,omitempty"`
}

// Server returns what was seen of a server. Of one that was not observed, only the name is set.
func (o *Observation) Server(name string) Server {
	i, found := ServerIndex(o.Servers, name)
	if !found {
		return Server{Name: name}
	}
	return o.Servers[i]
}

// ServerIndex finds a name among servers that are sorted by name.
func ServerIndex(servers []Server, name string) (int, bool) {
	compareName := func(server Server, name string) int { return cmp.Compare(server.Name, name) }
	return slices.BinarySearchFunc(servers, name, compareName)
}

// serviceIndex returns the index of the named service, or -1.
func (o *Observation) serviceIndex(name string) int {
	return slices.IndexFunc(o.Services, func(service desired.Service) bool { return service.Name == name })
}

// findService returns the named service, or nil.
func (o *Observation) findService(name string) *desired.Service {
	return find(o.Services, func(service desired.Service) bool { return service.Name == name })
}

// covers reports whether a pass over this observation is responsible for the service.
// A full observation also covers the services that have left the desired state.
func (o *Observation) covers(service string) bool {
	return !o.Partial || o.findService(service) != nil
}

// noProbeAnswered reports whether no instance answered at all. The worker's own network may then be at fault.
func (o *Observation) noProbeAnswered() bool {
	answered := func(probe Probe) bool { return probe.Result == ProbePassed || probe.Result == ProbeFailed }
	for i, probes := range o.Probes {
		// Instances without a health check pass without any connection, which proves nothing about the network.
		connects := o.Services[i].Health.Type != desired.HealthNone
		if connects && slices.ContainsFunc(probes, answered) {
			return false
		}
	}
	return true
}
