package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// The default timeout of each gate.
const (
	defaultIngressTimeout   = 7 * time.Minute
	defaultServicesTimeout  = 5 * time.Minute
	defaultEndpointsTimeout = 5 * time.Minute
	defaultFluxTimeout      = 10 * time.Minute
	defaultWorkloadsTimeout = 10 * time.Minute
	// The default is three windows if that is longer.
	defaultStabilityTimeout = 5 * time.Minute
)

const (
	defaultStabilityWindow = time.Minute
	defaultPollInterval    = 5 * time.Second
	minPollInterval        = 100 * time.Millisecond
	maxPollInterval        = 10 * time.Minute
)

// addGates adds the gates that run only if their key is present.
func addGates(in *source.Input, gates *desired.Gates) {
	section := in.File.Kubernetes.V.Converge
	gates.Namespaces = schema.SortedStrings(section.Namespaces)

	if section.Ingress.Enabled {
		gate := section.Ingress.V
		// A redirect, a request for a login and a missing page all show that the ingress routes the host.
		routedStatuses := []int{200, 301, 302, 307, 308, 401, 403, 404}
		gates.Ingress = &desired.IngressGate{
			Timing:      convertTiming(gate.Timing, defaultIngressTimeout, in.Problems),
			Probe:       convertProbe(in, gate.HTTPProbe, routedStatuses),
			IgnoreHosts: schema.SortedStrings(gate.IgnoreHosts),
		}
	}
	if section.Services.Enabled {
		gate := section.Services.V
		gates.Services = &desired.ServicesGate{
			Timing: convertTiming(gate.Timing, defaultServicesTimeout, in.Problems),
			Checks: convertChecks(in, gate),
		}
	}
	if section.Endpoints.Enabled {
		gate := section.Endpoints.V
		gates.Endpoints = &desired.EndpointsGate{
			Timing:   convertTiming(gate.Timing, defaultEndpointsTimeout, in.Problems),
			Required: schema.SortedStrings(gate.Required),
		}
	}
	if section.Flux.Enabled {
		gate := section.Flux.V
		gates.Flux = &desired.ObjectsGate{
			Timing: convertTiming(gate.Timing, defaultFluxTimeout, in.Problems),
			Ignore: convertIgnored(gate, in.Problems, desired.Kustomization, desired.HelmRelease),
		}
	}
	if section.Workloads.Enabled {
		gate := section.Workloads.V
		gates.Workloads = &desired.ObjectsGate{
			Timing: convertTiming(gate.Timing, defaultWorkloadsTimeout, in.Problems),
			Ignore: convertIgnored(gate, in.Problems, desired.Deployment, desired.StatefulSet, desired.DaemonSet),
		}
	}
}

func convertStabilityGate(section schema.StabilityGate, problems *document.Problems) desired.StabilityGate {
	window := schema.DurationOr(section.Window, defaultStabilityWindow)
	defaultTimeout := max(defaultStabilityTimeout, 3*time.Duration(window))
	kinds := []desired.Kind{desired.Deployment, desired.StatefulSet, desired.DaemonSet, desired.Pod}

	gate := desired.StabilityGate{
		Timing: convertTiming(section.Timing, defaultTimeout, problems),
		Window: window,
		Ignore: convertIgnored(section.ObjectsGate, problems, kinds...),
	}
	if gate.Timeout <= gate.Window {
		problems.Add(section.Timeout.At(),
			"a window of %s does not fit in this timeout; raise the timeout, or set a shorter window", gate.Window)
	}
	return gate
}

func convertTiming(section schema.Timing, defaultTimeout time.Duration, problems *document.Problems) desired.Timing {
	timing := desired.Timing{
		Timeout:      schema.DurationOr(section.Timeout, defaultTimeout),
		PollInterval: schema.DurationOr(section.Poll, defaultPollInterval),
	}
	lowest := text.Duration(minPollInterval)
	highest := text.Duration(maxPollInterval)
	if timing.PollInterval < lowest || timing.PollInterval > highest {
		problems.Add(section.Poll.At(), "poll is out of range; use from %s to %s", lowest, highest)
	}
	return timing
}

// convertIgnored returns the patterns for NAMESPACE/KIND/NAME that a gate ignores. kinds are those that it looks at.
func convertIgnored(section schema.ObjectsGate, problems *document.Problems, kinds ...desired.Kind) desired.Patterns {
	var patterns desired.Patterns
	for _, namespace := range section.IgnoreNamespaces {
		patterns = append(patterns, string(namespace)+"/*/*")
	}
	for _, item := range section.Ignore {
		pattern, err := parseObjectPattern(item.V, kinds)
		if err != nil {
			problems.Add(item.At(), "%v", err)
			continue
		}
		patterns = append(patterns, pattern.String())
	}
	return patterns
}

// parseObjectPattern parses NAMESPACE/KIND/NAME, or NAMESPACE/NAME for any kind.
func parseObjectPattern(written string, kinds []desired.Kind) (desired.Object, error) {
	parts := strings.Split(written, "/")
	if len(parts) == 2 {
		parts = slices.Insert(parts, 1, "*")
	}
	if len(parts) != 3 || !schema.IsNamePattern(parts[0]) || !schema.IsNamePattern(parts[2]) {
		return desired.Object{}, fmt.Errorf(
			"%q is neither NAMESPACE/NAME nor NAMESPACE/KIND/NAME; write one in lower case, with * for anything", written)
	}

	pattern := desired.Object{Namespace: parts[0], Kind: "*", Name: parts[2]}
	if parts[1] == "*" {
		return pattern, nil
	}
	kind, err := desired.ParseKind(parts[1], kinds...)
	pattern.Kind = kind
	return pattern, err
}
