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
	samePorts := slices.Equal(before.BackendPorts(), after.BackendPorts())
	return samePorts && !slices.ContainsFunc(after.Instances, headerDiffers)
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

// PortChecks returns a copy of each of the named services for each backend port that its health check says nothing
// about. That includes the instances' own port, if the check has another. The copy's check only connects to the port.
func PortChecks(names []string, services desired.Services) desired.Services {
	var checks desired.Services
	for _, service := range services {
		if !service.Health.Connects() || !slices.Contains(names, service.Name) {
			continue
		}
		for _, port := range service.BackendPorts() {
			if port == service.Health.Port {
				continue
			}
			check := service
			check.Health.Type = desired.HealthTCP
			check.Health.Port = port
			checks = append(checks, check)
		}
	}
	return checks
}

// PortRechecks returns those of the observed [PortChecks] that have only timed out, to be made again from the
// instances' own servers. A firewall in front of a port hides from the worker whether anything listens there.
func PortRechecks(ports *Observation) desired.Services {
	var rechecks desired.Services
	for i, check := range ports.Services {
		probes := ports.Probes[i]
		if slices.ContainsFunc(probes, Probe.timedOut) && !slices.ContainsFunc(probes, Probe.passed) {
			check.Health.Via = "ssh"
			rechecks = append(rechecks, check)
		}
	}
	return rechecks
}

// PortWait returns the first backend port that the next desired state would send clients to, and that the instances
// refuse. published probes the published services, and ports probes the [PortChecks] of the next ones.
//
// A timeout proves nothing, since a firewall may let only the load balancer through.
func PortWait(published, ports *Observation) Wait {
	for i, check := range ports.Services {
		if !published.hasHealthyInstance(check) || published.keepsBackendsOf(check) {
			continue
		}

		probes := ports.Probes[i]
		refused := slices.IndexFunc(probes, func(probe Probe) bool { return probe.Result == ProbeFailed })
		if refused < 0 || slices.ContainsFunc(probes, Probe.passed) {
			continue
		}

		instance := check.Instances[refused]
		port := fmt.Sprintf("backend_port %d", check.Health.Port)
		if check.Health.Port == 0 {
			port = fmt.Sprintf("port %d", instance.Port)
		}
		reason := fmt.Sprintf("an instance of service %s that listens on %s (%s: %s)",
			check.Name, port, instance.Server, probes[refused].Reason)
		return Wait{Reason: reason, Limit: time.Duration(check.Health.Wait)}
	}
	return Wait{}
}

// keepsBackendsOf reports whether the port of one of the [PortChecks] is published already, and keeps all of its
// instances. Its clients then lose nothing, so it holds up no other change.
func (o *Observation) keepsBackendsOf(check desired.Service) bool {
	i := o.formerServiceIndex(check)
	if i < 0 {
		return false
	}
	before := o.Services[i]
	isDropped := func(instance desired.Instance) bool { return !slices.Contains(check.Instances, instance) }
	return slices.Contains(before.BackendPorts(), check.Health.Port) && !slices.ContainsFunc(before.Instances, isDropped)
}

// hasHealthyInstance reports whether a probe of the service passed, under its name or its former name.
func (o *Observation) hasHealthyInstance(service desired.Service) bool {
	i := o.formerServiceIndex(service)
	return i >= 0 && slices.ContainsFunc(o.Probes[i], Probe.passed)
}

// formerServiceIndex returns the index of the observed service that the given one redefines or renames, or -1.
func (o *Observation) formerServiceIndex(service desired.Service) int {
	return slices.IndexFunc(o.Services, func(observed desired.Service) bool {
		return observed.Name == service.Name || observed.Name == service.RenamedFrom
	})
}
