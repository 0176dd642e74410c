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

// hasHealthyInstance reports whether a probe of the service passed, under its name or its former name.
func (o *Observation) hasHealthyInstance(service desired.Service) bool {
	i := slices.IndexFunc(o.Services, func(observed desired.Service) bool {
		return observed.Name == service.Name || observed.Name == service.RenamedFrom
	})
	return i >= 0 && slices.ContainsFunc(o.Probes[i], Probe.passed)
}
