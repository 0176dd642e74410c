package publish

import (
	"slices"
	"strings"
)

// Verb says what a step does to a load balancer. Its value is the text that users see in a change.
type Verb string

// The verbs.
const (
	CreateBalancer  Verb = "create"
	RenameBalancer  Verb = "restore its name and labels"
	ProtectBalancer Verb = "protect it from deletion"
	ChangeType      Verb = "change its type"
	ChangeAlgorithm Verb = "change its algorithm"
	EnableBalancer  Verb = "enable its public interface"
	DisableBalancer Verb = "disable its public interface"
	AttachToNetwork Verb = "attach it to the network"
	RewriteConfig   Verb = "rewrite its configuration"
	AddListener     Verb = "listen on"
	UpdateListener  Verb = "correct"
	RemoveListener  Verb = "stop listening on"
	AddBackend      Verb = "add"
	ReplaceBackend  Verb = "replace"
	EnableBackend   Verb = "enable"
	RemoveBackend   Verb = "remove"

	OrderCertificate  Verb = "order a certificate for"
	RetryCertificate  Verb = "retry the certificate for"
	AwaitCertificate  Verb = "wait for the certificate for"
	DeleteCertificate Verb = "delete the certificate"
)

// BalancerStep is one write to a load balancer. Listener, Backend or Certificate is set if the verb is about one.
type BalancerStep struct {
	Verb     Verb
	Listener Listener
	Backend  Backend
	// Certificate is the name of one to delete, or else the domains of the managed one.
	Certificate string
}

// String returns the step as users see it, such as "add web-1 (server 42)".
func (s BalancerStep) String() string {
	switch {
	case s.Listener.Port != 0:
		return string(s.Verb) + " " + s.Listener.String()
	case s.Backend.Target != "":
		return string(s.Verb) + " " + s.Backend.String()
	case s.Certificate != "":
		return string(s.Verb) + " " + s.Certificate
	default:
		return string(s.Verb)
	}
}

// Steps returns the writes that the request needs. actual is nil if the load balancer does not exist.
func (r BalancerRequest) Steps(goal BalancerGoal, actual *BalancerConfig) []BalancerStep {
	steps := goal.Steps(actual)
	if r.CreateOnly {
		return slices.DeleteFunc(steps, func(step BalancerStep) bool { return step.Verb != CreateBalancer })
	}
	return steps
}

// Steps returns the writes that take a load balancer to the goal. actual is nil if it does not exist.
// Additions come before removals, so that clients always have somewhere to go.
func (g BalancerGoal) Steps(actual *BalancerConfig) []BalancerStep {
	var steps []BalancerStep
	addIf := func(needed bool, verb Verb) {
		if needed {
			steps = append(steps, BalancerStep{Verb: verb})
		}
	}

	addIf(actual == nil, CreateBalancer)
	if actual == nil {
		actual = &BalancerConfig{Settings: g.Settings}
		actual.Settings.Detached = g.NeedsNetwork
		actual.Settings.Disabled = false
		actual.Settings.Protected = false
	}

	have := actual.Settings
	want := g.Settings
	// A load balancer can change to a smaller type only after the listeners and backends beyond its limits are gone.
	fitsWantedType := !exceeds(len(actual.Backends), g.MaxBackends) && !exceeds(len(actual.Listeners), g.MaxListeners)
	// The public interface goes before any new port opens, unless targets still depend on it.
	losesPublicInterface := want.Disabled && !have.Disabled
	hasPublicTargets := slices.ContainsFunc(actual.Backends, func(backend Backend) bool { return !backend.Private })

	addIf(have.Name != want.Name || have.Epoch != want.Epoch, RenameBalancer)
	addIf(want.Protected && !have.Protected, ProtectBalancer)
	addIf(have.Type != want.Type && fitsWantedType, ChangeType)
	addIf(have.Algorithm != want.Algorithm, ChangeAlgorithm)
	addIf(have.Disabled && !want.Disabled, EnableBalancer)
	addIf(have.Detached, AttachToNetwork)
	addIf(losesPublicInterface && !hasPublicTargets, DisableBalancer)
	if losesPublicInterface && hasPublicTargets {
		steps = append(steps, g.backendSteps(actual.Backends)...)
		steps = append(steps, BalancerStep{Verb: DisableBalancer})
		steps = append(steps, g.listenerSteps(actual.Listeners)...)
	} else {
		steps = slices.Concat(steps, g.listenerSteps(actual.Listeners), g.backendSteps(actual.Backends))
	}
	addIf(have.Type != want.Type && !fitsWantedType, ChangeType)
	steps = append(steps, g.Cleanup...)
	// Any other step rewrites an edited configuration too.
	addIf(have.Edited && len(steps) == 0, RewriteConfig)
	return steps
}

// listenerSteps minds that a redirect and a listener cannot hold one port. A redirect gives its port up first, and
// takes it last.
func (g BalancerGoal) listenerSteps(actual []Listener) []BalancerStep {
	var diff stepGroups
	var first, last []BalancerStep
	count := len(actual)

	for _, listener := range actual {
		wanted := find(g.Listeners, listener.sharesPort)
		redirectHoldsWantedPort := hasPort(g.Listeners, listener.RedirectPort)
		switch {
		case wanted == nil && redirectHoldsWantedPort:
			first = append(first, BalancerStep{Verb: RemoveListener, Listener: listener})
			count--
		case wanted == nil:
			diff.removals = append(diff.removals, BalancerStep{Verb: RemoveListener, Listener: listener})
		case *wanted == listener:
		case hasPort(actual, wanted.RedirectPort):
			// Its redirect has to wait for the port, so the loop below updates it last.
		case redirectHoldsWantedPort:
			first = append(first, BalancerStep{Verb: UpdateListener, Listener: *wanted})
		default:
			diff.updates = append(diff.updates, BalancerStep{Verb: UpdateListener, Listener: *wanted})
		}
	}

	for _, wanted := range g.Listeners {
		if hasPort(actual, wanted.RedirectPort) {
			last = append(last, BalancerStep{Verb: UpdateListener, Listener: wanted})
			wanted.RedirectPort = 0
		}
		if !slices.ContainsFunc(actual, wanted.sharesPort) {
			diff.additions = append(diff.additions, BalancerStep{Verb: AddListener, Listener: wanted})
		}
	}
	return slices.Concat(first, diff.ordered(count, g.MaxListeners), last)
}

func hasPort(listeners []Listener, port int) bool {
	return slices.ContainsFunc(listeners, func(listener Listener) bool { return listener.Port == port })
}

func (g BalancerGoal) backendSteps(actual []Backend) []BalancerStep {
	var diff stepGroups
	wanted := g.FinalBackends(actual)
	for _, backend := range wanted {
		existing := find(actual, backend.sameTarget)
		switch {
		case existing == nil:
			diff.additions = append(diff.additions, BalancerStep{Verb: AddBackend, Backend: backend})
		case existing.Private != backend.Private:
			diff.updates = append(diff.updates, BalancerStep{Verb: ReplaceBackend, Backend: backend})
		case existing.Disabled && !backend.Disabled:
			diff.updates = append(diff.updates, BalancerStep{Verb: EnableBackend, Backend: backend})
		}
	}

	for _, backend := range actual {
		if !slices.ContainsFunc(wanted, backend.sameTarget) {
			diff.removals = append(diff.removals, BalancerStep{Verb: RemoveBackend, Backend: backend})
		}
	}
	return diff.ordered(len(actual), g.MaxBackends)
}

// stepGroups holds the steps for either listeners or backends, before they are put in order.
type stepGroups struct {
	additions []BalancerStep
	updates   []BalancerStep
	removals  []BalancerStep
}

// ordered returns the additions, then the updates, then the removals. count is how many items the load balancer has.
// A removal comes earlier only if an addition would otherwise exceed the limit.
func (g stepGroups) ordered(count, limit int) []BalancerStep {
	var steps []BalancerStep
	removals := g.removals
	for _, addition := range g.additions {
		for exceeds(count+1, limit) && len(removals) > 0 {
			steps = append(steps, removals[0])
			removals = removals[1:]
			count--
		}
		steps = append(steps, addition)
		count++
	}
	return slices.Concat(steps, g.updates, removals)
}

// exceeds reports whether count is over a limit, of which zero means none.
func exceeds(count, limit int) bool { return limit > 0 && count > limit }

// Describe returns steps towards this goal as the detail of a change. actual is nil for a new load balancer.
func (g BalancerGoal) Describe(steps []BalancerStep, actual *BalancerConfig) string {
	var parts []string
	for _, step := range steps {
		switch step.Verb {
		case CreateBalancer:
			// The change's action says "create" already. An nginx load balancer has no type to add.
			if g.Settings.Type != "" {
				parts = append(parts, g.Settings.Type)
			}
		case AddListener, UpdateListener:
			parts = append(parts, describeListenerStep(step, actual))
		case ChangeAlgorithm:
			parts = append(parts, step.String()+" to "+g.Settings.Algorithm)
		case ChangeType:
			parts = append(parts, step.String()+" to "+g.Settings.Type)
		default:
			parts = append(parts, step.String())
		}
	}
	return strings.Join(parts, "; ")
}

func describeListenerStep(step BalancerStep, actual *BalancerConfig) string {
	description := step.String()
	if step.Listener.RedirectPort != 0 {
		description += ", with a redirect from port 80"
	}
	if actual == nil {
		return description
	}

	former := find(actual.Listeners, step.Listener.sharesPort)
	if former == nil {
		return description
	}
	changes := step.Listener.changesFrom(*former)
	if len(changes) == 0 {
		return description
	}
	return description + " (" + strings.Join(changes, ", ") + ")"
}

// Change returns a change to the request's load balancer.
func (r BalancerRequest) Change(action Action, detail string) Change {
	return Change{
		Kind:   KindBalancer,
		Name:   r.Title(),
		Action: action,
		Detail: detail,
	}
}

// Predict sets the outcome of a dry run to how the load balancer would be at the goal.
// actual is nil if it does not exist.
func (r BalancerRequest) Predict(goal BalancerGoal, actual *BalancerConfig, outcome *Outcome) {
	var backends []Backend
	if actual != nil {
		backends = actual.Backends
	}

	outcome.Servers = EnabledServers(goal.FinalBackends(backends))
	outcome.FailingChecks = nil
	outcome.FailingPorts = nil
	outcome.HasOtherBackends = false
	if len(outcome.Addresses) == 0 {
		outcome.Addresses = []string{Placeholder(r.Balancer.Name)}
	}
}
