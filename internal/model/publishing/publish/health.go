package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// MaxReason bounds what is kept of why an instance is not healthy.
const MaxReason = 200

// Health is what the last pass made of an instance.
type Health string

// The kinds of health.
const (
	Healthy   Health = "healthy"
	Unhealthy Health = "unhealthy"
	Unknown   Health = "unknown"
	Draining  Health = "draining"
)

// Membership is what to do about an instance.
type Membership string

// The standings.
const (
	Included Membership = "in"
	Excluded Membership = "out"
	// Kept instances stay wherever they are published, and are added nowhere.
	Kept Membership = "held"
)

// Instance is a service on one server.
type Instance struct {
	Server     string     `json:"server"`
	Address    string     `json:"address,omitempty"`
	Port       int        `json:"port"`
	Health     Health     `json:"health"`
	Reason     string     `json:"reason,omitempty"`
	Membership Membership `json:"standing"`
	// LastResult is the last answer, by probe or heartbeat, and SeenAt the time of the last good one.
	LastResult    Health    `json:"verdict,omitempty"`
	LastHealthyAt time.Time `json:"seen_healthy_at,omitzero"`
	AddedAt       time.Time `json:"added_at"`
}

// evidence is all that bears on one instance in one pass.
type evidence struct {
	machine Server
	probe   Probe
	cutOff  bool
	marked  bool
	now     time.Time
	// upSince is when Slipway's last downtime ended.
	upSince time.Time
}

// judge returns an instance as it stands after new evidence.
func judge(service desired.Service, instance Instance, e evidence) Instance {
	stand := func(standing Membership, health Health, reason string) Instance {
		instance.Membership, instance.Health, instance.Reason = standing, health, text.Line(reason, MaxReason)
		return instance
	}
	pushed := service.Health.Type == desired.HealthHeartbeat
	switch {
	case e.machine.Gone, e.machine.Off:
		instance.LastResult = Unhealthy
		if e.machine.Gone {
			return stand(Excluded, Unhealthy, "the server does not exist")
		}
		return stand(Excluded, Unhealthy, "the server is off")
	case e.marked:
		return stand(Excluded, Draining, "")
	case pushed:
		e.probe.Reason = "no heartbeat has come yet"
	case e.probe.Result == ProbePassed:
		instance.LastResult, instance.LastHealthyAt = Healthy, e.now
		return stand(Included, Healthy, "")
	case e.probe.Result == ProbeFailed, e.probe.Result == ProbeTimedOut && !e.cutOff:
		instance.LastResult = Unhealthy
		return stand(Excluded, Unhealthy, e.probe.Reason)
	case e.probe.Result == ProbeTimedOut:
		e.probe.Reason = "no probe was answered, so the worker may be cut off; behind a firewall, set health.via to ssh"
	}
	fresh := service.HeartbeatTimeout == 0 || e.now.Sub(instance.LastHealthyAt) <= time.Duration(service.HeartbeatTimeout)
	// No heartbeat can arrive while Slipway is down, so afterwards each has the whole timeout again, unless it had expired before.
	excused := instance.Health != Unhealthy && e.now.Sub(e.upSince) <= time.Duration(service.HeartbeatTimeout)
	switch {
	case instance.LastResult == Unhealthy && pushed:
		return stand(Excluded, Unhealthy, "no good heartbeat has come since it was down")
	case instance.LastResult == Unhealthy:
		return stand(Excluded, Unknown, e.probe.Reason)
	case instance.LastResult == Healthy && pushed && !fresh && excused:
		return stand(Kept, Unknown, "Slipway has been down, and no heartbeat has come since")
	case instance.LastResult == Healthy && pushed && !fresh:
		return stand(Excluded, Unhealthy, "no heartbeat for over "+service.HeartbeatTimeout.String())
	case instance.LastResult != Healthy || !fresh || instance.Address == "":
		return stand(Kept, Unknown, e.probe.Reason)
	case pushed:
		return stand(Included, Healthy, "")
	}
	return stand(Included, Unknown, e.probe.Reason)
}

// assess returns a service with its instances judged by a survey.
func (s *State) assess(survey *Observation, index int, now time.Time) Service {
	planned, cutOff := survey.Services[index], survey.cutOff()
	service := Service{Name: planned.Name, FormerName: planned.RenamedFrom, UsesHeartbeats: planned.Health.Type == desired.HealthHeartbeat, ObservedAt: now}
	for i, wanted := range planned.Instances {
		machine := survey.Server(wanted.Server)
		instance := Instance{Address: machine.Address(wanted.Private), Port: wanted.Port, AddedAt: now}
		// What was seen of another address or port, or by other means, says nothing of this one.
		known := s.instance(planned.Name, machine.Name, machine.FormerName)
		if known != nil && known.Port == wanted.Port &&
			cmp.Or(instance.Address, known.Address) == cmp.Or(known.Address, instance.Address) && s.service(planned.Name).UsesHeartbeats == service.UsesHeartbeats {
			known := *known
			known.Address = cmp.Or(instance.Address, known.Address)
			instance = known
		}
		instance.Server = wanted.Server
		heard := find(s.PendingHeartbeats, func(h ReceivedHeartbeat) bool { return h.Service == planned.Name && h.Server == wanted.Server })
		if heard != nil && service.UsesHeartbeats {
			heard.tell(&instance)
		}
		e := evidence{machine: machine, probe: survey.Probes[index][i], cutOff: cutOff, marked: s.mark(wanted.Server) != nil, now: now}
		e.upSince = s.Uptime.Since
		service.Instances = append(service.Instances, judge(planned, instance, e))
	}
	s.keepTheLast(&service)
	return service
}

// keepTheLast leaves drained instances published while no other serves. Clients have nowhere else to go,
// and most changes do not stop a service at all.
func (s *State) keepTheLast(service *Service) {
	if slices.ContainsFunc(service.Instances, func(i Instance) bool { return s.serves(service.Name, i) }) {
		return
	}
	for i, instance := range service.Instances {
		if instance.Health == Draining && !s.mark(instance.Server).Permanent {
			service.Instances[i].Membership, service.Instances[i].Reason = Kept, "no other instance serves"
		}
	}
}

func (s *State) serves(service string, instance Instance) bool {
	return instance.Membership == Included || instance.Membership == Kept && s.Publishes(service, instance.Server)
}

// instance finds one by any of its server's names.
func (s *State) instance(service string, servers ...string) *Instance {
	known := s.service(service)
	if known != nil {
		return find(known.Instances, func(i Instance) bool { return slices.Contains(servers, i.Server) })
	}
	return nil
}

// HasInstance reports whether a pass has judged the instance before, at this address and port.
func (s *State) HasInstance(service string, instance desired.Instance, machine Server) bool {
	known := s.instance(service, machine.Name, machine.FormerName)
	return known != nil && known.Port == instance.Port && known.Address == machine.Address(instance.Private)
}
