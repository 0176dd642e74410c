package publish

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// scene is one service on s0 and s1, with a balancer and a record of all its instances.
type scene struct {
	*model
	State
	service  desired.Service
	machines []Server
}

func newScene(t *testing.T) *scene {
	return &scene{
		model: newModel(t), machines: []Server{{Name: "s0", Public: "192.0.2.1"}, {Name: "s1", Public: "192.0.2.2"}},
		service: desired.Service{
			Name: "web", Instances: []desired.Instance{{Server: "s0", Port: 80}, {Server: "s1", Port: 80}},
			Health: desired.Health{Type: desired.HealthTCP, Wait: text.Duration(time.Minute)}, HeartbeatTimeout: text.Duration(15 * time.Minute), DrainDelay: text.Duration(10 * time.Second),
			Balancer: &desired.Balancer{Provider: desired.ProviderHetzner, Name: "lb", Port: 80, Hetzner: desired.HetznerBalancer{Type: "small", Location: "fsn1"}},
			Record:   &desired.DNSRecord{Zone: desired.DNSZone{Name: "example.com"}, Name: "web", TTL: 60, Mode: desired.RecordDirectMulti, Types: []string{"A", "AAAA"}},
		},
	}
}

func (s *scene) survey(first, second ProbeResult) *Observation {
	services := desired.Services{s.service}
	return &Observation{Services: services, Servers: s.machines, Probes: [][]Probe{{{Result: first}, {Result: second}}}, UptimeTick: UptimeTick(services)}
}

// pass returns the servers that the balancer sends to afterwards.
func (s *scene) pass(first, second ProbeResult) string {
	s.Reconcile(s.survey(first, second), s.model, false)
	return fmt.Sprint(slices.Sorted(slices.Values(s.LoadBalancers[0].Servers)))
}

func (s *scene) values() []string { return OwnValues(s.sets["web.example.com"]) }

func TestWhatWithdrawsAnInstance(t *testing.T) {
	for name, c := range map[string]struct {
		first, second ProbeResult
		machine       Server
		want          string
	}{
		"a failed probe":                       {first: ProbeFailed, second: ProbePassed, want: "[s1]"},
		"every probe failing":                  {first: ProbeFailed, second: ProbeFailed, want: "[]"},
		"silence while another answers":        {first: ProbeTimedOut, second: ProbePassed, want: "[s1]"},
		"not silence everywhere":               {first: ProbeTimedOut, second: ProbeTimedOut, want: "[s0 s1]"},
		"not silence beside a probe not made":  {first: ProbeTimedOut, want: "[s0 s1]"},
		"not a probe that could not be made":   {second: ProbePassed, want: "[s0 s1]"},
		"a server that is off":                 {machine: Server{Off: true}, want: "[s1]"},
		"one that is gone, whoever has its IP": {first: ProbePassed, second: ProbePassed, machine: Server{Gone: true}, want: "[s1]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.pass(ProbePassed, ProbePassed)
			s.now, s.machines[0].Off, s.machines[0].Gone = s.now.Add(1000*time.Hour), c.machine.Off, c.machine.Gone
			assert.Equal(t, c.want, s.pass(c.first, c.second))
			assert.Len(t, s.values(), len(s.LoadBalancers[0].Servers))
		})
	}
}

func TestUnknownPublishesNothingNew(t *testing.T) {
	s := newScene(t)
	assert.Equal(t, "[s1]", s.pass("", ProbePassed))
	assert.Equal(t, "[]", s.pass("", ProbeFailed))
	assert.Equal(t, "[]", s.pass("", ""))
	assert.Empty(t, s.values())
}

func TestHeartbeats(t *testing.T) {
	s := newScene(t)
	s.service.Health.Type = desired.HealthHeartbeat
	s.Prepare(desired.Services{s.service}, "credentials", s.model)
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s0"}, s.now)
	s.Switch(Source{Desired: "plan"}, nil)
	assert.Equal(t, "[s0]", s.pass("", ""), "one that came during the apply counts")
	s.listen(15 * time.Minute)
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s1"}, s.now)
	assert.Equal(t, "[s0 s1]", s.pass("", ""))
	s.now = s.now.Add(time.Second)
	assert.Equal(t, "[s1]", s.pass("", ""))
	s.service.HeartbeatTimeout = 0
	assert.Equal(t, "[s0 s1]", s.pass("", ""))
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s1", Healthy: new(false)}, s.now)
	assert.Equal(t, "[s0]", s.pass("", ""))
	assert.Empty(t, s.IgnoredHeartbeat)
}

func TestDrain(t *testing.T) {
	s := newScene(t)
	s.pass(ProbePassed, ProbePassed)
	mark := DrainMark{Server: "s0", Nonce: "run"}
	s.AddDrainMark(mark)
	assert.NotEmpty(t, s.Deregistration(mark).Stuck)
	assert.Equal(t, "[s1]", s.pass(ProbePassed, ProbePassed))
	assert.Equal(t, Deregistration{DrainedAt: s.now.Add(10 * time.Second)}, s.Deregistration(mark))

	alone := s.survey(ProbeFailed, "")
	assert.Contains(t, s.HealthWait(HealthQuery{Mark: mark, Desired: &desired.Cluster{}, Observation: alone, Since: s.now}).Reason, "service web to be healthy")
	alone.Services[0].Health.Type = desired.HealthNone
	assert.Zero(t, s.HealthWait(HealthQuery{Mark: mark, Desired: &desired.Cluster{}, Observation: alone, Since: s.now}))

	last := DrainMark{Server: "s1", Nonce: "run"}
	s.AddDrainMark(last)
	assert.Equal(t, "[s1]", s.pass(ProbePassed, ProbePassed), "clients have nowhere else to go")
	assert.Empty(t, s.Deregistration(last).Stuck)
	assert.Equal(t, []string{"192.0.2.2"}, s.values())
	last.Permanent = true
	s.AddDrainMark(last)
	assert.Equal(t, "[]", s.pass(ProbePassed, ProbePassed))
	assert.Empty(t, s.values())

	s.RemoveDrainMark(DrainMark{Server: "s0", Nonce: "an earlier run"})
	assert.Equal(t, "[]", s.pass(ProbePassed, ProbePassed))
	s.ReleaseDrainMarks("run")
	assert.Equal(t, "[s1]", s.pass("", ProbePassed), "what was seen before the change is void")
}

func TestOrderOfARename(t *testing.T) {
	s := newScene(t)
	s.service.Record.Mode = desired.RecordToBalancer
	s.pass(ProbePassed, ProbeFailed)
	s.service.Balancer.Name, s.service.Record.Name, s.writes = "new", "www", nil
	s.pass(ProbePassed, ProbeFailed)
	assert.Equal(t, []string{
		"new: create", "new: listen on  port 80", "new: add s0 (s0)", "www.example.com: A 203.0.0.3, ttl 60", "web.example.com: withdraw A 203.0.0.2", "delete lb",
	}, s.writes)
}

func TestAdditionsComeFirstUnlessThereIsNoRoom(t *testing.T) {
	goal := BalancerGoal{Listener: Listener{Port: 80, Protocol: "tcp"}, Backends: []Backend{{Target: "c"}, {Target: "d"}}}
	actual := &BalancerConfig{Listeners: []Listener{{Port: 81, Protocol: "tcp"}}, Backends: []Backend{{Target: "a"}, {Target: "b"}}}
	assert.Equal(t, "[listen on tcp port 80 stop listening on tcp port 81 add c add d remove a remove b]", fmt.Sprint(goal.Steps(actual)))
	goal.MaxBackends = 3
	assert.Equal(t, "[add c remove a add d remove b]", fmt.Sprint(goal.Steps(actual)[2:]))
}

func TestValuesAreSortedAndNeverUnspecified(t *testing.T) {
	goal := RecordGoal{TTL: 60, Types: []string{"A", "AAAA"}}
	for _, value := range []string{"0.0.0.0", "192.0.2.10", "::", "192.0.2.9", "2001:DB8::1", "192.0.2.9"} {
		goal.Candidates = append(goal.Candidates, Candidate{Value: value})
	}
	steps, err := goal.Steps(nil)
	require.NoError(t, err)
	assert.Equal(t, "[A 192.0.2.9 192.0.2.10, ttl 60 AAAA 2001:db8::1, ttl 60]", fmt.Sprint(steps))
}

func TestAPreparedBalancerOutlivesPassesOfTheOldPlan(t *testing.T) {
	s := newScene(t)
	s.Switch(Source{Desired: "old", Credentials: "old secrets"}, nil)
	s.Prepare(desired.Services{s.service}, "new secrets", s.model)
	s.Reconcile(&Observation{}, s.model, false)
	assert.Len(t, s.balancers, 1)
	assert.Equal(t, []digest.Digest{"new secrets", "old", "old secrets"}, s.Blobs())
	s.Switch(Source{Desired: "another", Credentials: "other secrets"}, nil)
	assert.Contains(t, s.Blobs(), digest.Digest("new secrets"), "they are needed for the clean-up")
	s.Reconcile(&Observation{}, s.model, false)
	assert.Empty(t, s.balancers)
}

func TestANameMovesOnlyToABalancerThatWorks(t *testing.T) {
	for name, hinder := range map[string]func(*scene) ProbeResult{
		"its set-up fails":  func(s *scene) ProbeResult { s.broken = "new"; return ProbePassed },
		"health is unknown": func(s *scene) ProbeResult { s.now = s.now.Add(time.Hour); return "" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.service.Record.Mode = desired.RecordToBalancer
			s.pass(ProbePassed, ProbePassed)
			old, result := s.values(), hinder(s)
			s.service.Balancer.Name = "new"
			assert.Len(t, s.Reconcile(s.survey(result, result), s.model, false).Errors, 1)
			assert.Equal(t, old, s.values())
			assert.Contains(t, s.balancers, "lb")
			s.broken = ""
			assert.Equal(t, "[s0 s1]", s.pass(ProbePassed, ProbePassed))
			assert.Equal(t, []string{s.balancers["new"].address()}, s.values())
			assert.NotContains(t, s.balancers, "lb")
		})
	}
}

func TestAHostNameThatDoesNotResolveWithdrawsNothing(t *testing.T) {
	s := newScene(t)
	s.service.Instances[0].Private, s.machines[0].Private = true, "10.0.0.2"
	s.pass(ProbePassed, ProbePassed)
	s.machines[0].Public, s.machines[0].Unresolved = "", true
	s.pass(ProbePassed, ProbePassed)
	assert.Equal(t, []string{"192.0.2.1", "192.0.2.2"}, s.values())
}
