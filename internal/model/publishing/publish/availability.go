package publish

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/rollout"
)

// Availability sorts the instances of a service, by their servers' names, for the choice of a rollout's next batch.
type Availability struct {
	Service string
	// Serving includes instances whose health is unknown, as long as they are published.
	Serving   []string
	Unhealthy []string
	// Idle instances do not serve, although nothing is known to be wrong with them.
	Idle []string
}

// Availability evaluates the published instances that the run's desired state keeps, under the names that they have
// there. It leaves out services whose health.wait is zero, which is how a spec says that rollouts ignore their health.
//
// It changes the state, so call it only on a copy.
func (s *State) Availability(observed *Observation, next *desired.Cluster, now time.Time) []Availability {
	s.Uptime.Tick = observed.UptimeTick
	s.Uptime.Record(now)
	s.expireDrainMarks(observed.EndedRuns)

	nextNames := map[string]string{}
	for _, server := range next.Servers {
		nextNames[server.Name] = server.Name
		nextNames[server.RenamedFrom] = server.Name
	}

	var all []Availability
	for i, published := range observed.Services {
		service := next.Services.Find(published.Name)
		if service == nil || service.Health.Wait == 0 {
			continue
		}

		availability := Availability{Service: service.Name}
		for _, instance := range s.evaluateService(observed, i, now).Instances {
			server := nextNames[instance.Server]
			if !hasInstanceOn(*service, server) {
				continue
			}

			switch {
			case instance.Health != Draining && s.isServing(published.Name, instance):
				availability.Serving = append(availability.Serving, server)
			case instance.Health == Unhealthy && !mayAwaitKubernetes(next, &instance):
				availability.Unhealthy = append(availability.Unhealthy, server)
			default:
				availability.Idle = append(availability.Idle, server)
			}
		}
		all = append(all, availability)
	}
	return all
}

func hasInstanceOn(service desired.Service, server string) bool {
	isOnServer := func(instance desired.Instance) bool { return instance.Server == server }
	return slices.ContainsFunc(service.Instances, isOnServer)
}

// ApplyProbes counts an unhealthy instance as serving if it passes the health check of the run's own desired state.
// A server that has been changed already may answer on another port or path than the published one.
func (a *Availability) ApplyProbes(observed *Observation) {
	i := observed.serviceIndex(a.Service)
	if i < 0 {
		return
	}

	for j, instance := range observed.Services[i].Instances {
		index := slices.Index(a.Unhealthy, instance.Server)
		if index >= 0 && observed.Probes[i][j].passed() {
			a.Unhealthy = slices.Delete(a.Unhealthy, index, index+1)
			a.Serving = append(a.Serving, instance.Server)
		}
	}
}

// RolloutServices converts availabilities to the form that a rollout takes, in which a server is its index in
// serverNames. Servers that are not among those are left out.
func RolloutServices(availabilities []Availability, serverNames []string) []rollout.Service {
	indexOf := map[string]int{}
	for i, name := range serverNames {
		indexOf[name] = i
	}
	toIndexes := func(servers []string) []int {
		var indexes []int
		for _, server := range servers {
			if i, ok := indexOf[server]; ok {
				indexes = append(indexes, i)
			}
		}
		slices.Sort(indexes)
		return indexes
	}

	var services []rollout.Service
	for _, availability := range availabilities {
		services = append(services, rollout.Service{
			Name:      availability.Service,
			Healthy:   toIndexes(availability.Serving),
			Down:      toIndexes(slices.Concat(availability.Unhealthy, availability.Idle)),
			Unhealthy: toIndexes(availability.Unhealthy),
		})
	}
	return services
}
