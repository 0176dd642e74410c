package publish

import (
	"cmp"
	"fmt"
	"slices"
)

// BalancerConfig is what a load balancer holds, in terms that fit any provider.
type BalancerConfig struct {
	Settings  BalancerSettings
	Listeners []Listener
	Backends  []Backend
}

// BalancerSettings are those of a balancer as a whole.
type BalancerSettings struct {
	Name, Type, Algorithm string
	Epoch                 int
	// Disabled is true if it cannot be reached; Detached, if it is not on the network that it needs.
	Disabled, Detached bool
	// Edited is true if it differs in a way that nothing else here tells.
	Edited bool
}

// Listener is a port and all about it. Only the provider reads Detail.
type Listener struct {
	Port     int
	Protocol string
	Detail   string
}

func (l Listener) String() string { return fmt.Sprintf("%s port %d", l.Protocol, l.Port) }

// Backend is where a balancer sends clients.
type Backend struct {
	// Target tells it from any other at the provider.
	Target string
	// Server is empty for a target that is no known server.
	Server            string
	Private, Disabled bool
}

func (b Backend) String() string {
	if b.Server == "" || IsPlaceholder(b.Target) {
		return cmp.Or(b.Server, b.Target)
	}
	return b.Server + " (" + b.Target + ")"
}

// BalancerGoal is what a balancer should hold.
type BalancerGoal struct {
	Settings BalancerSettings
	Listener Listener
	Backends []Backend
	// NeedsNetwork is true if a new balancer must join the cluster's.
	NeedsNetwork bool
	// KeptServers servers keep the backends that they have.
	KeptServers []string
	// The most that the wanted type takes, or zero for no limit.
	MaxListeners, MaxBackends int
}

// Verb is what a step does.
type Verb string

// The verbs.
const (
	CreateBalancer  Verb = "create"
	RenameBalancer  Verb = "restore its name and labels"
	ChangeType      Verb = "change its type"
	ChangeAlgorithm Verb = "change its algorithm"
	EnableBalancer  Verb = "enable it"
	AttachToNetwork Verb = "attach it to the network"
	RewriteConfig   Verb = "rewrite its configuration"
	AddListener     Verb = "listen on"
	UpdateListener  Verb = "correct"
	RemoveListener  Verb = "stop listening on"
	AddBackend      Verb = "add"
	ReplaceBackend  Verb = "replace"
	EnableBackend   Verb = "enable"
	RemoveBackend   Verb = "remove"
)

// BalancerStep is one write to a balancer.
type BalancerStep struct {
	Verb     Verb
	Listener Listener
	Backend  Backend
}

func (s BalancerStep) String() string {
	switch {
	case s.Listener.Port != 0:
		return string(s.Verb) + " " + s.Listener.String()
	case s.Backend.Target != "":
		return string(s.Verb) + " " + s.Backend.String()
	}
	return string(s.Verb)
}

// Steps returns the writes that take a balancer, which is nil if there is none, to the goal. Additions come before removals.
func (g BalancerGoal) Steps(actual *BalancerConfig) (steps []BalancerStep) {
	if actual == nil {
		steps, actual = []BalancerStep{{Verb: CreateBalancer}}, &BalancerConfig{Settings: g.Settings}
		actual.Settings.Detached = g.NeedsNetwork
	}
	has, wants := actual.Settings, g.Settings
	when := func(needed bool, verb Verb) {
		if needed {
			steps = append(steps, BalancerStep{Verb: verb})
		}
	}
	// A smaller type fits only once the surplus is gone.
	fits := !exceeds(len(actual.Backends), g.MaxBackends) && !exceeds(len(actual.Listeners), g.MaxListeners)
	when(has.Name != wants.Name || has.Epoch != wants.Epoch, RenameBalancer)
	when(has.Type != wants.Type && fits, ChangeType)
	when(has.Algorithm != wants.Algorithm, ChangeAlgorithm)
	when(has.Disabled, EnableBalancer)
	when(has.Detached, AttachToNetwork)
	steps = slices.Concat(steps, g.listenerSteps(actual.Listeners), g.backendSteps(actual.Backends))
	when(has.Type != wants.Type && !fits, ChangeType)
	when(has.Edited && len(steps) == 0, RewriteConfig)
	return steps
}

func exceeds(count, limit int) bool { return limit > 0 && count > limit }

func (g BalancerGoal) listenerSteps(actual []Listener) []BalancerStep {
	var corrections, additions, removals []BalancerStep
	for _, listener := range actual {
		if listener.Port != g.Listener.Port {
			removals = append(removals, BalancerStep{Verb: RemoveListener, Listener: listener})
		} else if listener != g.Listener {
			corrections = append(corrections, BalancerStep{Verb: UpdateListener, Listener: g.Listener})
		}
	}
	if len(removals) == len(actual) {
		additions = append(additions, BalancerStep{Verb: AddListener, Listener: g.Listener})
	}
	return interleave(additions, corrections, removals, len(actual), g.MaxListeners)
}

func (g BalancerGoal) backendSteps(actual []Backend) []BalancerStep {
	var corrections, additions, removals []BalancerStep
	wanted := g.FinalBackends(actual)
	for _, backend := range wanted {
		has := find(actual, backend.sameTarget)
		switch {
		case has == nil:
			additions = append(additions, BalancerStep{Verb: AddBackend, Backend: backend})
		case has.Private != backend.Private:
			corrections = append(corrections, BalancerStep{Verb: ReplaceBackend, Backend: backend})
		case has.Disabled && !backend.Disabled:
			corrections = append(corrections, BalancerStep{Verb: EnableBackend, Backend: backend})
		}
	}
	for _, backend := range actual {
		if !slices.ContainsFunc(wanted, backend.sameTarget) {
			removals = append(removals, BalancerStep{Verb: RemoveBackend, Backend: backend})
		}
	}
	return interleave(additions, corrections, removals, len(actual), g.MaxBackends)
}

func (b Backend) sameTarget(other Backend) bool { return b.Target == other.Target }

// FinalBackends returns the backends that a balancer with the given ones ends up with. Servers that share a target count once.
func (g BalancerGoal) FinalBackends(actual []Backend) (result []Backend) {
	held := slices.DeleteFunc(slices.Clone(actual), func(b Backend) bool { return !slices.Contains(g.KeptServers, b.Server) })
	for _, backend := range slices.Concat(g.Backends, held) {
		if !slices.ContainsFunc(result, backend.sameTarget) {
			result = append(result, backend)
		}
	}
	return result
}

// interleave brings a removal forward only to make room in a balancer that is full.
func interleave(additions, corrections, removals []BalancerStep, count, limit int) (steps []BalancerStep) {
	for _, addition := range additions {
		for ; exceeds(count+1, limit) && len(removals) > 0; count-- {
			steps, removals = append(steps, removals[0]), removals[1:]
		}
		steps, count = append(steps, addition), count+1
	}
	return slices.Concat(steps, corrections, removals)
}
