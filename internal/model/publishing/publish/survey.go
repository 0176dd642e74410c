package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Survey is what was seen before a pass.
type Survey struct {
	Services desired.Services `json:"services,omitempty"`
	// Partial is true if the plan has services that were left out.
	Partial bool `json:"partial,omitempty"`
	// SkipSSH is true if the pass may log in nowhere.
	SkipSSH bool `json:"skip_ssh,omitempty"`
	// Machines are sorted by name.
	Machines []Machine `json:"machines,omitempty"`
	// Probes has one for each instance of each service, in their order.
	Probes [][]Probe `json:"probes,omitempty"`
	// Ended has the nonces of the runs that have left drain marks, and are over.
	Ended []string `json:"ended,omitempty"`
	// Stock is set if the project was searched.
	Stock *Stock `json:"stock,omitempty"`
	// UptimeTick is the whole plan's, also in a partial survey.
	UptimeTick time.Duration `json:"uptime_tick,omitempty"`
}

// Stock is what carries the cluster's labels at Hetzner.
type Stock struct {
	Sites   []Site   `json:"load_balancers,omitempty"`
	Records []Record `json:"records,omitempty"`
	// Fault says why that is not known.
	Fault string `json:"fault,omitempty"`
}

// Scope says what to survey.
type Scope struct {
	Owner ownership.Owner `json:"owner"`
	Source
	// Only, if set, names servers, and leaves out the services that they have no part in.
	Only []string `json:"only,omitempty"`
	// Edges are on the books, and may be in no plan.
	Edges []string `json:"edges,omitempty"`
	// Nonces are those of the drain marks.
	Nonces  []string `json:"nonces,omitempty"`
	SkipSSH bool     `json:"skip_ssh,omitempty"`
	// Restock asks for the project to be searched.
	Restock bool `json:"restock,omitempty"`
}

// Scope returns what the next pass needs surveyed: everything, or what concerns the named servers.
func (s *State) Scope(only ...string) Scope {
	scope := Scope{Owner: s.Owner, Source: s.Source, Only: only, Edges: s.Edges()}
	// Only a recovery raises the epoch.
	scope.Restock = len(only) == 0 && s.Epoch > max(1, s.Stocked)
	scope.Credentials = cmp.Or(s.Newest, s.Credentials)
	for _, mark := range s.Marks {
		if !slices.Contains(scope.Nonces, mark.Nonce) {
			scope.Nonces = append(scope.Nonces, mark.Nonce)
		}
	}
	return scope
}

// Narrow returns the services that are in scope.
func (s Scope) Narrow(services desired.Services) desired.Services {
	return slices.DeleteFunc(slices.Clone(services), func(service desired.Service) bool {
		return len(s.Only) > 0 && !slices.ContainsFunc(service.Servers(), func(server string) bool { return slices.Contains(s.Only, server) })
	})
}

// Machine is what is known of a server. An address is empty if it has none, or its name did not resolve.
type Machine struct {
	Name     string `json:"name"`
	Formerly string `json:"formerly,omitempty"`
	// Holder is the name that the server's state is under. It is empty if SSH cannot be used yet.
	Holder  string `json:"holder,omitempty"`
	ID      int64  `json:"id,omitempty"`
	Public  string `json:"public,omitempty"`
	Private string `json:"private,omitempty"`
	// Unresolved is true if it has a host name for which DNS gave no address.
	Unresolved bool `json:"unresolved,omitempty"`
	// Off and Gone are true only if that is known.
	Off  bool `json:"off,omitempty"`
	Gone bool `json:"gone,omitempty"`
}

// Address returns one of the machine's addresses.
func (m Machine) Address(private bool) string {
	if private {
		return m.Private
	}
	return m.Public
}

// Machine returns what was seen of a server.
func (s *Survey) Machine(name string) Machine {
	if i, found := slices.BinarySearchFunc(s.Machines, name, func(m Machine, name string) int { return cmp.Compare(m.Name, name) }); found {
		return s.Machines[i]
	}
	return Machine{Name: name}
}

// Result is how a probe went.
type Result string

// The results. The zero value stands for a probe that could not be made.
const (
	Passed Result = "passed"
	Failed Result = "failed"
	// Silent is a probe that nothing answered.
	Silent Result = "silent"
)

// Probe is one look at an instance.
type Probe struct {
	Result Result `json:"result,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// cutOff reports whether no probe got any answer, in which case the silence may be the worker's own.
func (s *Survey) cutOff() bool {
	for i, probes := range s.Probes {
		probed := s.Services[i].Health.Type != desired.HealthNone
		if probed && slices.ContainsFunc(probes, func(p Probe) bool { return p.Result == Passed || p.Result == Failed }) {
			return false
		}
	}
	return true
}
