package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Observation is what was seen before a pass.
type Observation struct {
	Services desired.Services `json:"services,omitempty"`
	// Partial is true if the plan has services that were left out.
	Partial bool `json:"partial,omitempty"`
	// SkipSSH is true if the pass may log in nowhere.
	SkipSSH bool `json:"skip_ssh,omitempty"`
	// Servers are sorted by name.
	Servers []Server `json:"machines,omitempty"`
	// Probes has one for each instance of each service, in their order.
	Probes [][]Probe `json:"probes,omitempty"`
	// EndedRuns has the nonces of the runs that have left drain marks, and are over.
	EndedRuns []string `json:"ended,omitempty"`
	// Discovered is set if the project was searched.
	Discovered *Discovered `json:"stock,omitempty"`
	// UptimeTick is the whole plan's, also in a partial survey.
	UptimeTick time.Duration `json:"uptime_tick,omitempty"`
}

// Discovered is what carries the cluster's labels at Hetzner.
type Discovered struct {
	LoadBalancers []LoadBalancer `json:"load_balancers,omitempty"`
	Records       []DNSRecord    `json:"records,omitempty"`
	// Error says why that is not known.
	Error string `json:"fault,omitempty"`
}

// Scope says what to survey.
type Scope struct {
	Owner ownership.Owner `json:"owner"`
	Source
	// OnlyServers, if set, names servers, and leaves out the services that they have no part in.
	OnlyServers []string `json:"only,omitempty"`
	// Edges are on the books, and may be in no plan.
	Edges []string `json:"edges,omitempty"`
	// RunNonces are those of the drain marks.
	RunNonces []string `json:"nonces,omitempty"`
	SkipSSH   bool     `json:"skip_ssh,omitempty"`
	// Discover asks for the project to be searched.
	Discover bool `json:"restock,omitempty"`
}

// Scope returns what the next pass needs surveyed: everything, or what concerns the named servers.
func (s *State) Scope(only ...string) Scope {
	scope := Scope{Owner: s.Owner, Source: s.Source, OnlyServers: only, Edges: s.Edges()}
	// Only a recovery raises the epoch.
	scope.Discover = len(only) == 0 && s.Epoch > max(1, s.DiscoveredEpoch)
	scope.Credentials = cmp.Or(s.NewestCredentials, s.Credentials)
	for _, mark := range s.DrainMarks {
		if !slices.Contains(scope.RunNonces, mark.Nonce) {
			scope.RunNonces = append(scope.RunNonces, mark.Nonce)
		}
	}
	return scope
}

// Filter returns the services that are in scope.
func (s Scope) Filter(services desired.Services) desired.Services {
	return slices.DeleteFunc(slices.Clone(services), func(service desired.Service) bool {
		return len(s.OnlyServers) > 0 && !slices.ContainsFunc(service.Servers(), func(server string) bool { return slices.Contains(s.OnlyServers, server) })
	})
}

// Server is what is known of a server. An address is empty if it has none, or its name did not resolve.
type Server struct {
	Name       string `json:"name"`
	FormerName string `json:"formerly,omitempty"`
	// StateName is the name that the server's state is under. It is empty if SSH cannot be used yet.
	StateName string `json:"holder,omitempty"`
	ID        int64  `json:"id,omitempty"`
	Public    string `json:"public,omitempty"`
	Private   string `json:"private,omitempty"`
	// Unresolved is true if it has a host name for which DNS gave no address.
	Unresolved bool `json:"unresolved,omitempty"`
	// Off and Gone are true only if that is known.
	Off  bool `json:"off,omitempty"`
	Gone bool `json:"gone,omitempty"`
}

// Address returns one of the machine's addresses.
func (m Server) Address(private bool) string {
	if private {
		return m.Private
	}
	return m.Public
}

// Server returns what was seen of a server.
func (s *Observation) Server(name string) Server {
	i, found := slices.BinarySearchFunc(s.Servers, name, func(m Server, name string) int { return cmp.Compare(m.Name, name) })
	if found {
		return s.Servers[i]
	}
	return Server{Name: name}
}

// ProbeResult is how a probe went.
type ProbeResult string

// The results. The zero value stands for a probe that could not be made.
const (
	ProbePassed ProbeResult = "passed"
	ProbeFailed ProbeResult = "failed"
	// ProbeTimedOut is a probe that nothing answered.
	ProbeTimedOut ProbeResult = "silent"
)

// Probe is one look at an instance.
type Probe struct {
	Result ProbeResult `json:"result,omitempty"`
	Reason string      `json:"reason,omitempty"`
}

// cutOff reports whether no probe got any answer, in which case the silence may be the worker's own.
func (s *Observation) cutOff() bool {
	for i, probes := range s.Probes {
		probed := s.Services[i].Health.Type != desired.HealthNone
		if probed && slices.ContainsFunc(probes, func(p Probe) bool { return p.Result == ProbePassed || p.Result == ProbeFailed }) {
			return false
		}
	}
	return true
}
