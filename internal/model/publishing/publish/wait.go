package publish

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// Wait says what a workflow has to wait for before it goes on. The zero value means that it need not wait.
type Wait struct {
	// Reason completes the sentence "waiting for ...".
	Reason string `json:"reason,omitempty"`
	// Limit is how long to wait before failing. Zero means not to wait at all.
	Limit time.Duration `json:"limit,omitempty"`
}

// HealthQuery asks whether a drained server is healthy again after a change.
type HealthQuery struct {
	DrainMark DrainMark
	// Desired defines the services.
	Desired *desired.Cluster
	// Observation has the probes of the instances on this server alone. See [InstancesOn].
	Observation *Observation
	// Since is when the change ended. Only a later heartbeat counts.
	Since time.Time
	// AllInstances also asks about the instances that were not serving before the change.
	AllInstances bool
}

// InstancesOn returns a copy of the services in which each has only its instance on this server, if it has one.
func InstancesOn(server string, services desired.Services) desired.Services {
	isElsewhere := func(instance desired.Instance) bool { return instance.Server != server }

	narrowed := slices.Clone(services)
	for i := range narrowed {
		narrowed[i].Instances = slices.DeleteFunc(slices.Clone(narrowed[i].Instances), isElsewhere)
	}
	return narrowed
}

// HealthWait returns the first of the server's instances that has to become healthy before it is registered again.
func (s *State) HealthWait(query HealthQuery) Wait {
	s.ApplyRenames(query.Observation.Services)
	mark := s.findDrainMark(query.DrainMark.Server)

	for i, service := range query.Observation.Services {
		if len(service.Instances) == 0 || service.Health.Type == desired.HealthNone {
			continue
		}

		probe := query.Observation.Probes[i][0]
		instance := s.findInstance(service.Name, query.DrainMark.Names()...)
		wasServing := mark != nil && slices.Contains(mark.ServedServices, service.Name)
		if !wasServing && !query.requiresIdleInstance(instance, probe) {
			continue
		}

		wait := s.instanceWait(service, instance, probe, query.Since)
		if wait.Reason != "" {
			return wait
		}
	}
	return Wait{}
}

// requiresIdleInstance reports whether an instance that was not serving before the change has to be healthy after it.
func (q HealthQuery) requiresIdleInstance(instance *Instance, probe Probe) bool {
	// If an instance has never been healthy, only a failed probe counts against it. A timeout may just mean that the
	// worker has no route to it.
	isReachable := probe.Result == ProbeFailed || instance != nil && instance.wasEverHealthy()
	return q.AllInstances && isReachable && !mayAwaitKubernetes(q.Desired, instance)
}

// mayAwaitKubernetes reports whether an instance may be down only because its pods start after the server's tasks.
func mayAwaitKubernetes(want *desired.Cluster, instance *Instance) bool {
	return want.HasKubeconfig() && (instance == nil || !instance.wasEverHealthy())
}

func (s *State) instanceWait(service desired.Service, instance *Instance, probe Probe, since time.Time) Wait {
	if service.Health.Type == desired.HealthHeartbeat {
		return s.heartbeatWait(service, instance, since)
	}

	if probe.passed() {
		return Wait{}
	}
	return Wait{
		Reason: fmt.Sprintf("service %s to be healthy: %s", service.Name, probe.Reason),
		Limit:  time.Duration(service.Health.Wait),
	}
}

func (s *State) heartbeatWait(service desired.Service, instance *Instance, since time.Time) Wait {
	// Heartbeats are recorded only for an instance that is published as using them.
	if instance == nil || !s.findService(service.Name).UsesHeartbeats {
		return Wait{}
	}
	if instance.LastResult == Healthy && !instance.LastHealthyAt.Before(since) {
		return Wait{}
	}

	// After Slipway's own downtime the instance gets the whole limit again, so the limit grows by what the waiting
	// workflow has counted until then. That is at most the limit itself, plus one minute for the downtime.
	limit := time.Duration(service.Health.Wait)
	untilRestart := s.Uptime.Since.Sub(since)
	if untilRestart > 0 && limit > 0 {
		limit += min(untilRestart, limit+time.Minute)
	}
	return Wait{Reason: "a heartbeat of service " + service.Name, Limit: limit}
}

// RegistrationWait returns the first load balancer that does not send clients to a healthy instance of the mark's
// server yet. Call it after the pass that follows the removal of the mark.
func (s *State) RegistrationWait(mark DrainMark, services desired.Services) Wait {
	for _, service := range services {
		instance := s.findInstance(service.Name, mark.Names()...)
		if instance == nil || instance.Membership != Included {
			continue
		}

		for _, lb := range s.LoadBalancers {
			if lb.Service != service.Name || lb.PendingDeletion {
				continue
			}
			reason := registrationWaitReason(lb, mark)
			if reason != "" {
				return Wait{Reason: reason, Limit: time.Duration(service.Health.Wait)}
			}
		}
	}
	return Wait{}
}

func registrationWaitReason(lb LoadBalancer, mark DrainMark) string {
	switch {
	case mark.isForAny(lb.FailingChecks) && len(lb.Spec.Listeners) > 1:
		return "the health checks of load balancer " + lb.Title() + " to pass on " + DescribePorts(lb.FailingPorts)
	case mark.isForAny(lb.FailingChecks):
		return "the health check of load balancer " + lb.Title() + " to pass"
	case lb.Error != "" && !lb.Down && !mark.isForAny(lb.Servers):
		return "load balancer " + lb.Title() + " to take it back: " + lb.Error
	default:
		return ""
	}
}
