package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/text"
)

const (
	shortestPoll = 100 * time.Millisecond
	longestPoll  = 10 * time.Minute
)

func (l *loader) addGates(gates *plan.Gates, section convergeSection) {
	gates.Namespaces = sortedOnce(section.Namespaces)
	if gate := section.Ingress; gate.On {
		gates.Ingress = &plan.IngressGate{
			Timing:      l.timing(gate.V.timingSection, 7*time.Minute),
			Probe:       l.probe(gate.V.probeSection, 200, 301, 302, 307, 308, 401, 403, 404),
			IgnoreHosts: sortedOnce(gate.V.IgnoreHosts),
		}
	}
	if gate := section.Services; gate.On {
		gates.Services = &plan.ServicesGate{Timing: l.timing(gate.V.timingSection, 5*time.Minute), Checks: l.checks(gate.V)}
	}
	if gate := section.Endpoints; gate.On {
		gates.Endpoints = &plan.EndpointsGate{Timing: l.timing(gate.V.timingSection, 5*time.Minute), Required: sortedOnce(gate.V.Required)}
	}
	if gate := section.Flux; gate.On {
		gates.Flux = &plan.ObjectsGate{Timing: l.timing(gate.V.timingSection, 10*time.Minute), Ignore: l.ignored(gate.V, plan.Kustomization, plan.HelmRelease)}
	}
	if gate := section.Workloads; gate.On {
		gates.Workloads = &plan.ObjectsGate{Timing: l.timing(gate.V.timingSection, 10*time.Minute), Ignore: l.ignored(gate.V, plan.Deployment, plan.StatefulSet, plan.DaemonSet)}
	}
}

func sortedOnce[T ~string](written []T) (names []string) {
	for _, name := range written {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *loader) timing(section timingSection, timeout time.Duration) plan.Timing {
	poll := time.Duration(section.Poll.Or(duration(5 * time.Second)))
	if poll < shortestPoll || poll > longestPoll {
		l.problems.Add(section.Poll.At(), "poll is out of range; use from %s to %s", text.Duration(shortestPoll), text.Duration(longestPoll))
	}
	return plan.Timing{Timeout: text.Duration(section.Timeout.Or(duration(timeout))), Poll: text.Duration(poll)}
}

func (l *loader) stabilityGate(section stabilitySection) plan.StabilityGate {
	window := time.Duration(section.Window.Or(duration(time.Minute)))
	gate := plan.StabilityGate{
		Timing: l.timing(section.timingSection, max(5*time.Minute, 3*window)), Window: text.Duration(window),
		Ignore: l.ignored(section.objectsSection, plan.Deployment, plan.StatefulSet, plan.DaemonSet, plan.Pod),
	}
	if gate.Timeout <= gate.Window {
		l.problems.Add(section.Timeout.At(), "a window of %s does not fit in this timeout; raise the timeout, or set a shorter window", gate.Window)
	}
	return gate
}

// ignored returns patterns for NAMESPACE/KIND/NAME.
func (l *loader) ignored(section objectsSection, kinds ...plan.Kind) (patterns plan.Patterns) {
	for _, namespace := range section.IgnoreNamespaces {
		patterns = append(patterns, string(namespace)+"/*/*")
	}
	for _, item := range section.Ignore {
		parts := strings.Split(item.V, "/")
		if len(parts) == 2 {
			parts = []string{parts[0], "*", parts[1]}
		}
		if len(parts) != 3 || !isNamePattern(parts[0]) || !isNamePattern(parts[2]) {
			l.problems.Add(item.At(), "%q is neither NAMESPACE/NAME nor NAMESPACE/KIND/NAME; write one in lower case, with * for anything", item.V)
			continue
		}
		kind, err := plan.ParseKind(parts[1], kinds...)
		if err != nil && parts[1] != "*" {
			l.problems.Add(item.At(), "%v", err)
		}
		patterns = append(patterns, plan.Object{Namespace: parts[0], Kind: cmp.Or(kind, "*"), Name: parts[2]}.String())
	}
	return patterns
}
