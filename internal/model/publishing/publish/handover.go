package publish

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// RedefinedServices returns the services to which a coming plan gives other instances or another health check.
// With Kubernetes there are none to wait for, since pods may only come up while the gates wait.
func RedefinedServices(published desired.Services, coming *desired.Cluster) (names []string) {
	if coming.HasKubeconfig() {
		return nil
	}
	for _, was := range published {
		is := coming.Services.Find(was.Name)
		if is == nil || is.Health.Wait == 0 {
			continue
		}
		if !slices.Equal(was.Instances, is.Instances) || !reflect.DeepEqual(was.Health, is.Health) {
			names = append(names, is.Name)
		}
	}
	return names
}

// CutoverWait says whether publishing a coming plan now would leave one of the named services with no healthy instance,
// though it has one as it is published.
func CutoverWait(names []string, published, coming *Observation) Wait {
	passed := func(probe Probe) bool { return probe.Result == ProbePassed }
	answered := func(probe Probe) bool { return probe.Result != "" }
	for i, service := range coming.Services {
		was := slices.IndexFunc(published.Services, func(s desired.Service) bool { return s.Name == service.Name || s.Name == service.RenamedFrom })
		if was < 0 || !slices.Contains(names, service.Name) || !slices.ContainsFunc(published.Probes[was], passed) {
			continue
		}
		failed := slices.IndexFunc(coming.Probes[i], answered)
		if failed < 0 || slices.ContainsFunc(coming.Probes[i], passed) {
			continue
		}
		server, reason := service.Instances[failed].Server, coming.Probes[i][failed].Reason
		return Wait{
			Reason: fmt.Sprintf("a healthy instance of service %s as the spec now has it (%s: %s)", service.Name, server, reason),
			Limit:  time.Duration(service.Health.Wait),
		}
	}
	return Wait{}
}
