package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestWhatHoldsUpTheRemovalOfABackend(t *testing.T) {
	a := Backend{Target: "a", Server: "a"}
	b := Backend{Target: "b", Server: "b"}
	both := []int{80, 443}
	tests := map[string]struct {
		// oldServer is empty for a server that has left the service.
		oldServer string
		added     []Backend
		passing   PassingPorts
		want      string
	}{
		"nothing, if the others pass":    {passing: PassingPorts{"old": both, "a": both, "b": both}},
		"nothing, if it gets no clients": {passing: PassingPorts{"old": nil, "a": nil, "b": nil}},
		"a port that only it serves": {
			passing: PassingPorts{"old": both, "a": {80}, "b": {80}},
			want:    "a, b on port 443",
		},
		"a successor of an earlier request": {
			passing: PassingPorts{"old": both, "a": both, "b": nil},
			want:    "b on ports 80, 443",
		},
		"no sick neighbour of a drained server": {
			oldServer: "old",
			passing:   PassingPorts{"old": both, "a": both, "b": nil},
		},
		"a new backend": {
			oldServer: "old",
			added:     []Backend{b},
			passing:   PassingPorts{"old": {80}, "a": both, "b": nil},
			want:      "b on port 80",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			request := BalancerRequest{Health: desired.Health{Type: desired.HealthTCP}}
			old := Backend{Target: "old", Server: test.oldServer}
			handover := Handover{Old: old, Remaining: []Backend{a, b}, Added: test.added, Ports: both}

			assert.Equal(t, test.want, request.Blockers(handover, test.passing).String())
		})
	}
}

// fixedBalancer answers every request for a load balancer with the same outcome.
type fixedBalancer struct {
	*fakeProviders
	outcome Outcome
}

func (f fixedBalancer) ReconcileBalancer(BalancerRequest) Outcome { return f.outcome }

func TestAServerThatHasLeftAServiceIsNotDeregisteredWhileItIsStillATarget(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	f.service.Instances = f.service.Instances[1:]
	outcome := Outcome{Found: true, ID: "1", Servers: []string{"s1"}, HasOtherBackends: true, Error: "s1 fails"}
	f.state.Reconcile(f.observe(ProbePassed, ProbePassed), fixedBalancer{f.providers, outcome}, false)

	mark := DrainMark{Server: "s0", Permanent: true}
	assert.Equal(t, []string{"lb: s1 fails"}, f.state.Deregistration(mark).Stuck)

	f.reconcile(ProbePassed, ProbePassed)
	assert.Empty(t, f.state.Deregistration(mark).Stuck)
}

func TestASettingThatLeavesTheSpecIsPointedOut(t *testing.T) {
	f := newFixture(t)
	plain := *f.service.Balancer
	f.service.Balancer.Listeners = []desired.Listener{{Port: 80, ProxyProtocol: new(true)}}
	f.reconcile(ProbePassed, ProbePassed)
	f.service.Balancer = &plain

	const want = "web: load balancer lb keeps a setting that has left the spec; " +
		"to undo it, write proxy_protocol: false on port 80"
	assert.Equal(t, []string{want}, f.reconcile(ProbePassed, ProbePassed).Warnings)
	assert.Empty(t, f.reconcile(ProbePassed, ProbePassed).Warnings)
}

func TestARequestSaysWhatTheBalancerWasLastPublishedWith(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	reconciler := balancerReconciler{newPass(f.state, f.observe(ProbePassed, ProbePassed), f.providers, false)}
	previous := f.state.LoadBalancers[0]
	lb := LoadBalancer{Spec: previous.Spec}

	previous.Addresses = []string{"192.0.2.9", "2001:db8::9"}
	request := reconciler.buildRequest(f.service, lb, &previous)
	assert.False(t, request.WasPrivate)
	assert.False(t, request.HadCertificate)

	previous.Addresses = []string{"10.0.0.9"}
	previous.Spec.ManagedDomains = []string{"example.com"}
	request = reconciler.buildRequest(f.service, lb, &previous)
	assert.True(t, request.WasPrivate)
	assert.True(t, request.HadCertificate)
}

func TestACertificateCountsOnlyOnTheZonesOfItsOwnProject(t *testing.T) {
	f := newFixture(t)
	f.service.Balancer.ManagedDomains = []string{"web.example.com"}
	zone := &f.service.Record.Zone
	p := newPass(f.state, f.observe(ProbePassed, ProbePassed), f.providers, true)

	zone.Provider = desired.ProviderRFC2136
	assert.Empty(t, p.zonesForCertificate(f.service))
	zone.Provider = desired.ProviderHetzner
	assert.Equal(t, []string{"example.com"}, p.zonesForCertificate(f.service))
	zone.Secret = "another token"
	assert.Empty(t, p.zonesForCertificate(f.service))
}

func TestAReportSaysWhetherACertificateIsLacking(t *testing.T) {
	f := newFixture(t)
	outcome := Outcome{Found: true, ID: "1", Error: "no certificate was issued", LacksCertificate: true}
	report := f.state.Reconcile(f.observe(ProbePassed, ProbePassed), fixedBalancer{f.providers, outcome}, false)

	assert.True(t, report.LacksCertificate)
}

func TestACreationThatLostItsReplyIsReportedOnce(t *testing.T) {
	zone := Change{Kind: KindZone, Action: Create}
	record := Change{Kind: KindRecord, Action: Create}
	first := Outcome{MayHaveWritten: true, Error: "EOF", Unconfirmed: &zone}
	tests := map[string]struct {
		later Outcome
		want  []Change
	}{
		"it has taken effect":   {Outcome{Changes: []Change{record}}, []Change{zone, record}},
		"it had to be repeated": {Outcome{Changes: []Change{zone, record}}, []Change{zone, record}},
		"the repeat fails too":  {first, nil},
		"nothing could be read": {Outcome{MayHaveWritten: true, Error: "EOF"}, nil},
	}
	for name, test := range tests {
		assert.Equal(t, test.want, first.Merge(test.later).Changes, name)
	}
}
