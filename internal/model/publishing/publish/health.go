package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// MaxReason is the longest reason that is stored for an instance that is not healthy.
const MaxReason = 200

// Health is the health of an instance, as users see it.
type Health string

// The states of health.
const (
	Healthy   Health = "healthy"
	Unhealthy Health = "unhealthy"
	Unknown   Health = "unknown"
	// Draining means that the instance's server has a drain mark.
	Draining Health = "draining"
)

// Membership says whether load balancers and DNS records should send clients to an instance.
type Membership string

const (
	// Included instances are added wherever they are missing.
	Included Membership = "in"
	// Excluded instances are removed wherever they are published.
	Excluded Membership = "out"
	// Kept instances stay wherever they are published, and are added nowhere.
	Kept Membership = "held"
)

// Instance is the state of a service on one server.
type Instance struct {
	Server  string `json:"server"`
	Address string `json:"address,omitempty"`
	Port    int    `json:"port"`
	Health  Health `json:"health"`
	// Reason explains Health.
	Reason     string     `json:"reason,omitempty"`
	Membership Membership `json:"standing"`
	// LastResult is the last definite answer, from a probe or a heartbeat: Healthy, Unhealthy, or empty if none counts.
	LastResult    Health    `json:"verdict,omitempty"`
	LastHealthyAt time.Time `json:"seen_healthy_at,omitzero"`
	AddedAt       time.Time `json:"added_at"`
}

func (i Instance) withStatus(membership Membership, health Health, reason string) Instance {
	i.Membership = membership
	i.Health = health
	i.Reason = text.Line(reason, MaxReason)
	return i
}

func (i Instance) wasEverHealthy() bool { return !i.LastHealthyAt.IsZero() }

// healthInput is everything that decides the health of one instance in one pass.
type healthInput struct {
	usesHeartbeats bool
	// timeout is how long a healthy result stays valid. Zero means for ever.
	timeout text.Duration
	server  Server
	probe   Probe
	// noProbeAnswered is true if no probe of the whole pass was answered.
	noProbeAnswered bool
	hasDrainMark    bool
	now             time.Time
	// upSince is when Slipway's last downtime ended.
	upSince time.Time
}

// evaluate returns the instance with its health and membership brought up to date.
func (in healthInput) evaluate(instance Instance) Instance {
	// A timeout counts against the instance only if the worker is known to have a working network.
	probeFailed := in.probe.Result == ProbeFailed || in.probe.Result == ProbeTimedOut && !in.noProbeAnswered

	switch {
	case in.server.Gone:
		instance.LastResult = Unhealthy
		return instance.withStatus(Excluded, Unhealthy, "the server does not exist")
	case in.server.Off:
		instance.LastResult = Unhealthy
		return instance.withStatus(Excluded, Unhealthy, "the server is off")
	case in.hasDrainMark:
		return instance.withStatus(Excluded, Draining, "")
	case in.usesHeartbeats:
		return in.evaluateHeartbeats(instance)
	case in.probe.passed():
		instance.LastResult = Healthy
		instance.LastHealthyAt = in.now
		return instance.withStatus(Included, Healthy, "")
	case probeFailed:
		instance.LastResult = Unhealthy
		return instance.withStatus(Excluded, Unhealthy, in.probe.Reason)
	default:
		return in.evaluateUnknown(instance)
	}
}

// evaluateHeartbeats goes by the last heartbeat, which RecordHeartbeat has stored in the instance.
func (in healthInput) evaluateHeartbeats(instance Instance) Instance {
	expired := instance.LastResult == Healthy && in.isExpired(instance)
	// No heartbeat can arrive while Slipway is down. Afterwards each instance gets the whole timeout again, unless
	// its heartbeat had expired before.
	inGracePeriod := instance.Health != Unhealthy && in.now.Sub(in.upSince) <= time.Duration(in.timeout)

	switch {
	case instance.LastResult == Unhealthy:
		return instance.withStatus(Excluded, Unhealthy, "no good heartbeat has come since it was down")
	case expired && inGracePeriod:
		return instance.withStatus(Kept, Unknown, "Slipway has been down, and no heartbeat has come since")
	case expired:
		return instance.withStatus(Excluded, Unhealthy, "no heartbeat for over "+in.timeout.String())
	case instance.LastResult != Healthy || instance.Address == "":
		return instance.withStatus(Kept, Unknown, "no heartbeat has come yet")
	default:
		return instance.withStatus(Included, Healthy, "")
	}
}

// evaluateUnknown goes by the last definite result, since this pass has none. Unknown health never removes an
// instance that is published, and adds one only if it was healthy recently.
func (in healthInput) evaluateUnknown(instance Instance) Instance {
	reason := in.probe.Reason
	if in.probe.Result == ProbeTimedOut {
		reason = "no probe was answered, so the worker may be cut off; behind a firewall, set health.via to ssh"
	}
	recentlyHealthy := instance.LastResult == Healthy && !in.isExpired(instance)

	switch {
	case instance.LastResult == Unhealthy:
		return instance.withStatus(Excluded, Unknown, reason)
	case recentlyHealthy && instance.Address != "":
		return instance.withStatus(Included, Unknown, reason)
	default:
		return instance.withStatus(Kept, Unknown, reason)
	}
}

func (in healthInput) isExpired(instance Instance) bool {
	return in.timeout != 0 && in.now.Sub(instance.LastHealthyAt) > time.Duration(in.timeout)
}

// evaluateService returns the new state of the observation's service with this index. It does not store it.
func (s *State) evaluateService(observed *Observation, index int, now time.Time) Service {
	want := observed.Services[index]
	noProbeAnswered := observed.noProbeAnswered()
	service := Service{
		Name:           want.Name,
		FormerName:     want.RenamedFrom,
		UsesHeartbeats: want.Health.Type == desired.HealthHeartbeat,
		ObservedAt:     now,
	}

	for i, wantInstance := range want.Instances {
		server := observed.Server(wantInstance.Server)
		instance := s.carryOverInstance(service, wantInstance, server, now)

		pending := s.findPendingHeartbeat(want.Name, wantInstance.Server)
		if pending != nil && service.UsesHeartbeats {
			pending.applyTo(&instance)
		}

		input := healthInput{
			usesHeartbeats:  service.UsesHeartbeats,
			timeout:         want.HeartbeatTimeout,
			server:          server,
			probe:           observed.Probes[index][i],
			noProbeAnswered: noProbeAnswered,
			hasDrainMark:    s.findDrainMark(wantInstance.Server) != nil,
			now:             now,
			upSince:         s.Uptime.Since,
		}
		service.Instances = append(service.Instances, input.evaluate(instance))
	}

	s.keepLastInstances(&service)
	return service
}

// carryOverInstance returns the instance as the last pass left it, or a new one if that history no longer applies.
// Results for another address or port, or from another source of health, say nothing about this instance.
func (s *State) carryOverInstance(service Service, want desired.Instance, server Server, now time.Time) Instance {
	address := server.Address(want.Private)
	fresh := Instance{
		Server:  want.Server,
		Address: address,
		Port:    want.Port,
		AddedAt: now,
	}

	known := s.findInstance(service.Name, server.Name, server.FormerName)
	if known == nil {
		return fresh
	}

	// An address that is not known, now or before, is taken to be unchanged.
	addressChanged := address != "" && known.Address != "" && address != known.Address
	sourceChanged := s.findService(service.Name).UsesHeartbeats != service.UsesHeartbeats
	if addressChanged || sourceChanged || known.Port != want.Port {
		return fresh
	}

	instance := *known
	instance.Server = want.Server
	instance.Address = cmp.Or(address, known.Address)
	return instance
}

// keepLastInstances leaves draining instances published while no other instance serves. Clients have nowhere else to
// go, and most changes do not stop a service at all. A server that is about to be deleted is not kept.
func (s *State) keepLastInstances(service *Service) {
	serves := func(instance Instance) bool { return s.isServing(service.Name, instance) }
	if slices.ContainsFunc(service.Instances, serves) {
		return
	}

	for i := range service.Instances {
		instance := &service.Instances[i]
		if s.isDrainingTemporarily(*instance) {
			instance.Membership = Kept
			instance.Reason = "no other instance serves"
		}
	}
}

// isServing reports whether an instance gets clients, or will after the next pass.
func (s *State) isServing(service string, instance Instance) bool {
	return instance.Membership == Included || instance.Membership == Kept && s.Publishes(service, instance.Server)
}
