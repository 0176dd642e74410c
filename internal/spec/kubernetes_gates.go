package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	shortestPoll = 100 * time.Millisecond
	longestPoll  = 10 * time.Minute
)

func (l *loader) addGates(gates *desired.Gates, section convergeSection) {
	gates.Namespaces = sortedOnce(section.Namespaces)
	gate := section.Ingress
	if gate.On {
		gates.Ingress = &desired.IngressGate{
			Timing:      l.timing(gate.V.timingSection, 7*time.Minute),
			Probe:       l.probe(gate.V.probeSection, 200, 301, 302, 307, 308, 401, 403, 404),
			IgnoreHosts: sortedOnce(gate.V.IgnoreHosts),
		}
	}
	if gate := section.Services; gate.On {
		gates.Services = &desired.ServicesGate{Timing: l.timing(gate.V.timingSection, 5*time.Minute), Checks: l.checks(gate.V)}
	}
	if gate := section.Endpoints; gate.On {
		gates.Endpoints = &desired.EndpointsGate{Timing: l.timing(gate.V.timingSection, 5*time.Minute), Required: sortedOnce(gate.V.Required)}
	}
	if gate := section.Flux; gate.On {
		gates.Flux = &desired.ObjectsGate{Timing: l.timing(gate.V.timingSection, 10*time.Minute), Ignore: l.ignored(gate.V, desired.Kustomization, desired.HelmRelease)}
	}
	if gate := section.Workloads; gate.On {
		gates.Workloads = &desired.ObjectsGate{Timing: l.timing(gate.V.timingSection, 10*time.Minute), Ignore: l.ignored(gate.V, desired.Deployment, desired.StatefulSet, desired.DaemonSet)}
	}
}

func sortedOnce[T ~string](written []T) (names []string) {
	for _, name := range written {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *loader) timing(section timingSection, timeout time.Duration) desired.Timing {
	poll := time.Duration(section.Poll.Or(duration(5 * time.Second)))
	if poll < shortestPoll || poll > longestPoll {
		l.problems.Add(section.Poll.At(), "poll is out of range; use from %s to %s", text.Duration(shortestPoll), text.Duration(longestPoll))
	}
	return desired.Timing{Timeout: text.Duration(section.Timeout.Or(duration(timeout))), PollInterval: text.Duration(poll)}
}

func (l *loader) stabilityGate(section stabilitySection) desired.StabilityGate {
	window := time.Duration(section.Window.Or(duration(time.Minute)))
	gate := desired.StabilityGate{
		Timing: l.timing(section.timingSection, max(5*time.Minute, 3*window)), Window: text.Duration(window),
		Ignore: l.ignored(section.objectsSection, desired.Deployment, desired.StatefulSet, desired.DaemonSet, desired.Pod),
	}
	if gate.Timeout <= gate.Window {
		l.problems.Add(section.Timeout.At(), "a window of %s does not fit in this timeout; raise the timeout, or set a shorter window", gate.Window)
	}
	return gate
}

// ignored returns patterns for NAMESPACE/KIND/NAME.
func (l *loader) ignored(section objectsSection, kinds ...desired.Kind) (patterns desired.Patterns) {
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
		kind, err := desired.ParseKind(parts[1], kinds...)
		if err != nil && parts[1] != "*" {
			l.problems.Add(item.At(), "%v", err)
		}
		patterns = append(patterns, desired.Object{Namespace: parts[0], Kind: cmp.Or(kind, "*"), Name: parts[2]}.String())
	}
	return patterns
}
