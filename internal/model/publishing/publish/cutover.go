package publish

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// RedefinedServices returns the services to which the next desired state gives other instances, other backend ports or
// another health check. An apply waits for these before it publishes: see [CutoverWait].
//
// With Kubernetes it returns none, since pods may come up only later, while the run waits for its gates.
func RedefinedServices(published desired.Services, next *desired.Cluster) []string {
	if next.HasKubeconfig() {
		return nil
	}

	var names []string
	for _, before := range published {
		after := next.Services.Find(before.Name)
		if after == nil || after.Health.Wait == 0 {
			continue
		}

		unchanged := slices.Equal(before.Instances, after.Instances) && reflect.DeepEqual(before.Health, after.Health)
		if !unchanged || !sameBackendPorts(before, *after) {
			names = append(names, after.Name)
		}
	}
	return names
}

// sameBackendPorts reports whether the instances get their clients on the same ports, and with the same PROXY headers.
func sameBackendPorts(before, after desired.Service) bool {
	headerDiffers := func(instance desired.Instance) bool {
		return before.ExpectsProxyHeader(instance, instance.Port) != after.ExpectsProxyHeader(instance, instance.Port)
	}
	return slices.Equal(before.ExtraPorts(), after.ExtraPorts()) && !slices.ContainsFunc(after.Instances, headerDiffers)
}

// CutoverWait returns the first of the named services that has a healthy instance as it is published, and would have
// none if the next desired state were published now. The two observations probe the two definitions.
func CutoverWait(names []string, published, next *Observation) Wait {
	for i, service := range next.Services {
		if !slices.Contains(names, service.Name) || !published.hasHealthyInstance(service) {
			continue
		}

		probes := next.Probes[i]
		if slices.ContainsFunc(probes, Probe.passed) {
			continue
		}

		// If no probe could be made, the instances are unknown, and publishing removes none of them.
		failed := slices.IndexFunc(probes, func(probe Probe) bool { return probe.Result != "" })
		if failed < 0 {
			continue
		}

		reason := fmt.Sprintf("a healthy instance of service %s as the spec now has it (%s: %s)",
			service.Name, service.Instances[failed].Server, probes[failed].Reason)
		return Wait{Reason: reason, Limit: time.Duration(service.Health.Wait)}
	}
	return Wait{}
}

// PortChecks returns a copy of each of the named services for each of its extra backend ports. The health check of the
// copy only connects to that port, which the service's own check says nothing about.
func PortChecks(names []string, services desired.Services) desired.Services {
	var checks desired.Services
	for _, service := range services {
		isProbed := service.Health.Type != desired.HealthNone && service.Health.Type != desired.HealthHeartbeat
		isNamed := slices.Contains(names, service.Name)
		if !isProbed || !isNamed {
			continue
		}
		for _, port := range service.ExtraPorts() {
			check := service
			check.Health.Type = desired.HealthTCP
			check.Health.Port = port
			checks = append(checks, check)
		}
	}
	return checks
}

// PortWait returns the first extra backend port that the next desired state would send clients to, and that the
// instances refuse. published probes the published services, and ports probes the [PortChecks] of the next ones.
//
// A timeout proves nothing, since a firewall may let only the load balancer through. A port that is published already
// for the same instances is no news, so it holds up no other change.
func PortWait(published, ports *Observation) Wait {
	for i, check := range ports.Services {
		before := find(published.Services, func(service desired.Service) bool {
			return service.Name == check.Name || service.Name == check.RenamedFrom
		})
		if before == nil || !published.hasHealthyInstance(check) {
			continue
		}
		isPublished := slices.Contains(before.ExtraPorts(), check.Health.Port)
		if isPublished && slices.Equal(before.Instances, check.Instances) {
			continue
		}

		probes := ports.Probes[i]
		refused := slices.IndexFunc(probes, func(probe Probe) bool { return probe.Result == ProbeFailed })
		if refused < 0 || slices.ContainsFunc(probes, Probe.passed) {
			continue
		}
		reason := fmt.Sprintf("an instance of service %s that listens on backend_port %d (%s: %s)",
			check.Name, check.Health.Port, check.Instances[refused].Server, probes[refused].Reason)
		return Wait{Reason: reason, Limit: time.Duration(check.Health.Wait)}
	}
	return Wait{}
}

// hasHealthyInstance reports whether a probe of the service passed, under its name or its former name.
func (o *Observation) hasHealthyInstance(service desired.Service) bool {
	i := slices.IndexFunc(o.Services, func(observed desired.Service) bool {
		return observed.Name == service.Name || observed.Name == service.RenamedFrom
	})
	return i >= 0 && slices.ContainsFunc(o.Probes[i], Probe.passed)
}
