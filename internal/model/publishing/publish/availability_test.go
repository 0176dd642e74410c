package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/rollout"
)

func TestAvailabilitySortsInstances(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	evaluate := func(s0, s1 ProbeResult) []Availability {
		return f.state.Availability(f.observe(s0, s1), f.desiredState(), f.providers.now)
	}

	bothServe := []Availability{{Service: "web", Serving: []string{"s0", "s1"}}}
	assert.Equal(t, bothServe, evaluate(ProbeTimedOut, ProbeTimedOut), "unknown is not down")

	oneFails := evaluate(ProbePassed, ProbeFailed)
	assert.Equal(t, []Availability{{Service: "web", Serving: []string{"s0"}, Unhealthy: []string{"s1"}}}, oneFails)
	oneFails[0].ApplyProbes(f.observe(ProbeFailed, ProbePassed))
	assert.Equal(t, []string{"s0", "s1"}, oneFails[0].Serving, "s1 answers on the port of the next desired state")

	f.state.AddDrainMark(DrainMark{Server: "s0"})
	oneDrains := []Availability{{Service: "web", Serving: []string{"s1"}, Idle: []string{"s0"}}}
	assert.Equal(t, oneDrains, evaluate(ProbePassed, ProbePassed))

	f.service.Health.Wait = 0
	assert.Empty(t, evaluate(ProbePassed, ProbeFailed))
}

func TestRolloutServicesUseServerIndexes(t *testing.T) {
	availability := Availability{
		Service:   "web",
		Serving:   []string{"d", "not in the run", "a"},
		Unhealthy: []string{"c"},
		Idle:      []string{"b"},
	}
	want := rollout.Service{
		Name:      "web",
		Healthy:   []int{0, 3},
		Down:      []int{1, 2},
		Unhealthy: []int{2},
	}
	assert.Equal(t, []rollout.Service{want}, RolloutServices([]Availability{availability}, []string{"a", "b", "c", "d"}))
}

func TestACutoverNeedsAHealthyInstance(t *testing.T) {
	published := newFixture(t)
	next := newFixture(t)
	assert.Empty(t, RedefinedServices(published.services(), next.desiredState()))

	next.service.Instances[0].Port = 81
	next.service.Instances[1].Port = 81
	redefined := RedefinedServices(published.services(), next.desiredState())

	tests := map[string]struct {
		before, s0, s1 ProbeResult
		wantWait       bool
	}{
		"no new instance is healthy":   {before: ProbePassed, s0: ProbeFailed, s1: ProbeTimedOut, wantWait: true},
		"one new instance is healthy":  {before: ProbePassed, s0: ProbeFailed, s1: ProbePassed},
		"unknown health removes none":  {before: ProbePassed},
		"the service was down already": {before: ProbeFailed, s0: ProbeFailed, s1: ProbeFailed},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			wait := CutoverWait(redefined, published.observe(test.before, ProbeFailed), next.observe(test.s0, test.s1))
			assert.Equal(t, test.wantWait, wait.Reason != "")
		})
	}
}

func TestACutoverNeedsAnInstanceOnEachNewBackendPort(t *testing.T) {
	tests := map[string]struct {
		before, s0, s1 ProbeResult
		isPublished    bool
		wantWait       bool
	}{
		"the instances refuse it":       {before: ProbePassed, s0: ProbeFailed, s1: ProbeFailed, wantWait: true},
		"one instance listens":          {before: ProbePassed, s0: ProbeFailed, s1: ProbePassed},
		"a firewall keeps Slipway away": {before: ProbePassed, s0: ProbeTimedOut, s1: ProbeTimedOut},
		"the service was down already":  {before: ProbeFailed, s0: ProbeFailed, s1: ProbeFailed},
		"the port is not new":           {before: ProbePassed, s0: ProbeFailed, s1: ProbeFailed, isPublished: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			published := newFixture(t)
			next := newFixture(t)
			next.service.Balancer.Listeners = []desired.Listener{{Port: 80}, {Port: 443, BackendPort: 8443}}
			if test.isPublished {
				published.service.Balancer = next.service.Balancer
			}
			ports := next.observe(test.s0, test.s1)
			ports.Services = PortChecks([]string{"web"}, next.services())

			wait := PortWait(published.observe(test.before, ProbeFailed), ports)
			assert.Equal(t, test.wantWait, wait.Reason != "")
		})
	}
}

func TestACutoverProbesTheServicesOwnPortIfTheHealthCheckHasAnother(t *testing.T) {
	extra := desired.Listener{Port: 443, BackendPort: 8443}
	tests := map[string]struct {
		change   func(before, after *desired.Service)
		wantWait bool
	}{
		"a new port":          {func(_, after *desired.Service) { after.Instances[0].Port = 81 }, true},
		"a new load balancer": {func(before, _ *desired.Service) { before.Balancer = nil }, true},
		"a first listener that leads there": {
			func(before, after *desired.Service) {
				before.Balancer.Listeners = []desired.Listener{extra}
				after.Balancer.Listeners = []desired.Listener{extra, {Port: 80}}
			},
			true,
		},
		"fewer instances": {func(before, _ *desired.Service) { before.Instances[1].Server = "s9" }, true},
		"more instances":  {func(before, _ *desired.Service) { before.Instances = before.Instances[:1] }, false},
		"UDP": {
			func(_, after *desired.Service) {
				after.Instances[0].Port = 81
				after.Balancer.Protocol = desired.UDP
			},
			false,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			published := newFixture(t)
			next := newFixture(t)
			published.service.Health.Port = 9000
			next.service.Health.Port = 9000
			test.change(&published.service, &next.service)

			redefined := RedefinedServices(published.services(), next.desiredState())
			ports := &Observation{Services: PortChecks(redefined, next.services())}
			for range ports.Services {
				ports.Probes = append(ports.Probes, []Probe{{Result: ProbeFailed}, {Result: ProbeFailed}})
			}

			wait := PortWait(published.observe(ProbePassed, ProbePassed), ports)
			assert.Equal(t, test.wantWait, wait.Reason != "")
		})
	}
}

func TestAPortThatOnlyTimesOutIsProbedAgainFromItsServers(t *testing.T) {
	f := newFixture(t)
	assert.Empty(t, PortRechecks(f.observe(ProbeTimedOut, ProbePassed)))
	assert.Empty(t, PortRechecks(f.observe(notProbed, notProbed)))

	ports := f.observe(ProbeTimedOut, notProbed)
	f.service.Health.Via = "ssh"
	assert.Equal(t, f.services(), PortRechecks(ports))
}
