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

// Standing is what to do about an instance.
type Standing string

// The standings.
const (
	In  Standing = "in"
	Out Standing = "out"
	// Held instances stay wherever they are published, and are added nowhere.
	Held Standing = "held"
)

// Instance is a service on one server.
type Instance struct {
	Server   string   `json:"server"`
	Address  string   `json:"address,omitempty"`
	Port     int      `json:"port"`
	Health   Health   `json:"health"`
	Reason   string   `json:"reason,omitempty"`
	Standing Standing `json:"standing"`
	// Verdict is the last answer, by probe or heartbeat, and SeenAt the time of the last good one.
	Verdict Health    `json:"verdict,omitempty"`
	SeenAt  time.Time `json:"seen_healthy_at,omitzero"`
	AddedAt time.Time `json:"added_at"`
}

// evidence is all that bears on one instance in one pass.
type evidence struct {
	machine Machine
	probe   Probe
	cutOff  bool
	marked  bool
	now     time.Time
	// upSince is when Slipway's last downtime ended.
	upSince time.Time
}

// judge returns an instance as it stands after new evidence.
func judge(service desired.Service, instance Instance, e evidence) Instance {
	stand := func(standing Standing, health Health, reason string) Instance {
		instance.Standing, instance.Health, instance.Reason = standing, health, text.Line(reason, MaxReason)
		return instance
	}
	pushed := service.Health.Type == desired.HealthHeartbeat
	switch {
	case e.machine.Gone, e.machine.Off:
		instance.Verdict = Unhealthy
		if e.machine.Gone {
			return stand(Out, Unhealthy, "the server does not exist")
		}
		return stand(Out, Unhealthy, "the server is off")
	case e.marked:
		return stand(Out, Draining, "")
	case pushed:
		e.probe.Reason = "no heartbeat has come yet"
	case e.probe.Result == Passed:
		instance.Verdict, instance.SeenAt = Healthy, e.now
		return stand(In, Healthy, "")
	case e.probe.Result == Failed, e.probe.Result == Silent && !e.cutOff:
		instance.Verdict = Unhealthy
		return stand(Out, Unhealthy, e.probe.Reason)
	case e.probe.Result == Silent:
		e.probe.Reason = "no probe was answered, so the worker may be cut off; behind a firewall, set health.via to ssh"
	}
	fresh := service.HeartbeatTimeout == 0 || e.now.Sub(instance.SeenAt) <= time.Duration(service.HeartbeatTimeout)
	// No heartbeat can arrive while Slipway is down, so afterwards each has the whole timeout again, unless it had expired before.
	excused := instance.Health != Unhealthy && e.now.Sub(e.upSince) <= time.Duration(service.HeartbeatTimeout)
	switch {
	case instance.Verdict == Unhealthy && pushed:
		return stand(Out, Unhealthy, "no good heartbeat has come since it was down")
	case instance.Verdict == Unhealthy:
		return stand(Out, Unknown, e.probe.Reason)
	case instance.Verdict == Healthy && pushed && !fresh && excused:
		return stand(Held, Unknown, "Slipway has been down, and no heartbeat has come since")
	case instance.Verdict == Healthy && pushed && !fresh:
		return stand(Out, Unhealthy, "no heartbeat for over "+service.HeartbeatTimeout.String())
	case instance.Verdict != Healthy || !fresh || instance.Address == "":
		return stand(Held, Unknown, e.probe.Reason)
	case pushed:
		return stand(In, Healthy, "")
	}
	return stand(In, Unknown, e.probe.Reason)
}

// assess returns a service with its instances judged by a survey.
func (s *State) assess(survey *Survey, index int, now time.Time) Service {
	planned, cutOff := survey.Services[index], survey.cutOff()
	service := Service{Name: planned.Name, Formerly: planned.RenamedFrom, Pushed: planned.Health.Type == desired.HealthHeartbeat, ObservedAt: now}
	for i, wanted := range planned.Instances {
		machine := survey.Machine(wanted.Server)
		instance := Instance{Address: machine.Address(wanted.Private), Port: wanted.Port, AddedAt: now}
		// What was seen of another address or port, or by other means, says nothing of this one.
		if known := s.instance(planned.Name, machine.Name, machine.Formerly); known != nil && known.Port == wanted.Port &&
			cmp.Or(instance.Address, known.Address) == cmp.Or(known.Address, instance.Address) && s.service(planned.Name).Pushed == service.Pushed {
			known := *known
			known.Address = cmp.Or(instance.Address, known.Address)
			instance = known
		}
		instance.Server = wanted.Server
		if heard := find(s.Unplaced, func(h Heard) bool { return h.Service == planned.Name && h.Server == wanted.Server }); heard != nil && service.Pushed {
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
		if instance.Health == Draining && !s.mark(instance.Server).ForGood {
			service.Instances[i].Standing, service.Instances[i].Reason = Held, "no other instance serves"
		}
	}
}

func (s *State) serves(service string, instance Instance) bool {
	return instance.Standing == In || instance.Standing == Held && s.Publishes(service, instance.Server)
}

// instance finds one by any of its server's names.
func (s *State) instance(service string, servers ...string) *Instance {
	if known := s.service(service); known != nil {
		return find(known.Instances, func(i Instance) bool { return slices.Contains(servers, i.Server) })
	}
	return nil
}

// Knows reports whether a pass has judged the instance before, at this address and port.
func (s *State) Knows(service string, instance desired.Instance, machine Machine) bool {
	known := s.instance(service, machine.Name, machine.Formerly)
	return known != nil && known.Port == instance.Port && known.Address == machine.Address(instance.Private)
}
