package publish

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// Availability is how a service's instances stand, for a rollout. It names their servers.
type Availability struct {
	Service string
	// Serving includes those whose health is unknown, and that are still published.
	Serving, Unhealthy []string
	// Idle instances do not serve, though nothing is known to be wrong with them.
	Idle []string
}

// Availability judges the published instances that a run's plan keeps. It changes the state, which is then to be thrown away.
// A service whose health.wait is zero does not want a rollout to go by its health.
func (s *State) Availability(survey *Observation, coming *desired.Cluster, now time.Time) (all []Availability) {
	s.Uptime.Tick = survey.UptimeTick
	s.Uptime.Record(now)
	s.lift(func(mark DrainMark) bool { return slices.Contains(survey.EndedRuns, mark.Nonce) })
	nowCalled := map[string]string{}
	for _, server := range coming.Servers {
		nowCalled[server.Name] = server.Name
		nowCalled[server.RenamedFrom] = server.Name
	}
	for i, published := range survey.Services {
		next := coming.Services.Find(published.Name)
		if next == nil || next.Health.Wait == 0 {
			continue
		}
		a := Availability{Service: next.Name}
		for _, instance := range s.assess(survey, i, now).Instances {
			server := nowCalled[instance.Server]
			switch {
			case !slices.ContainsFunc(next.Instances, func(kept desired.Instance) bool { return kept.Server == server }):
			case instance.Health != Draining && s.serves(published.Name, instance):
				a.Serving = append(a.Serving, server)
			case instance.Health == Unhealthy && !startsLate(coming, &instance):
				a.Unhealthy = append(a.Unhealthy, server)
			default:
				a.Idle = append(a.Idle, server)
			}
		}
		all = append(all, a)
	}
	return all
}

// startsLate reports whether an instance may be waiting for what Kubernetes runs, which comes after the tasks.
func startsLate(coming *desired.Cluster, instance *Instance) bool {
	return coming.HasKubeconfig() && (instance == nil || instance.LastHealthyAt.IsZero())
}

// ApplyProbes takes an instance for serving if it passes the check of a run's own plan, which may have another port or path.
func (a *Availability) ApplyProbes(survey *Observation) {
	i := slices.IndexFunc(survey.Services, func(service desired.Service) bool { return service.Name == a.Service })
	if i < 0 {
		return
	}
	for j, instance := range survey.Services[i].Instances {
		at := slices.Index(a.Unhealthy, instance.Server)
		if at >= 0 && survey.Probes[i][j].Result == ProbePassed {
			a.Unhealthy = slices.Delete(a.Unhealthy, at, at+1)
			a.Serving = append(a.Serving, instance.Server)
		}
	}
}
