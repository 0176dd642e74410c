package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

func newAPIFixture(t *testing.T, provider desired.Provider) *fixture {
	f := newFixture(t)
	f.apiServices = []string{f.service.Name}
	if provider == desired.ProviderNginx {
		f.service.Balancer = &desired.Balancer{Provider: provider, Name: "lb", Port: 80}
		f.service.NginxServers = []string{"s2"}
		f.servers = append(f.servers, Server{Name: "s2", Public: "192.0.2.3"})
	}
	return f
}

func TestTheAPIKeepsItsLastTargetsWhileEveryCheckFails(t *testing.T) {
	for _, provider := range []desired.Provider{desired.ProviderHetzner, desired.ProviderNginx} {
		t.Run(string(provider), func(t *testing.T) {
			f := newAPIFixture(t, provider)
			f.reconcile(ProbePassed, ProbePassed)

			for _, result := range []ProbeResult{ProbeFailed, ProbeTimedOut, notProbed} {
				assert.Equal(t, []string{"s0", "s1"}, f.targetsAfter(result, result))
				assert.Equal(t, []string{"192.0.2.1", "192.0.2.2"}, f.recordValues())
			}
			availability := f.state.Availability(f.observe(ProbeFailed, ProbeFailed), f.desiredState(), f.providers.now)
			assert.Empty(t, availability[0].Serving, "a rollout still sees that the API is down")

			f.servers[0].Gone = true
			f.servers[1].Off = true
			assert.Equal(t, []string{"s1"}, f.targetsAfter(notProbed, notProbed))
			assert.Equal(t, []string{"192.0.2.2"}, f.recordValues())

			f.apiServices = nil
			assert.Empty(t, f.targetsAfter(notProbed, notProbed), "any other service loses them")
			assert.Empty(t, f.recordValues())
		})
	}
}

func TestOnlyHetznersBalancerKeepsAnUnhealthyAPIServerBesideAHealthyOne(t *testing.T) {
	targets := map[desired.Provider][]string{desired.ProviderHetzner: {"s0", "s1"}, desired.ProviderNginx: {"s1"}}
	for provider, want := range targets {
		f := newAPIFixture(t, provider)
		f.reconcile(ProbePassed, ProbePassed)

		assert.Equal(t, want, f.targetsAfter(ProbeFailed, ProbePassed), provider)
		assert.Equal(t, []string{"192.0.2.2"}, f.recordValues())
	}
}

func TestAControlPlaneThatIsRemovedDuringAnOutageLeavesTheOthersInTheAPIsBalancer(t *testing.T) {
	f := newAPIFixture(t, desired.ProviderHetzner)
	f.reconcile(ProbePassed, ProbePassed)
	mark := DrainMark{Server: "s0", Nonce: "run", Permanent: true}
	f.state.AddDrainMark(mark)

	assert.Equal(t, []string{"s1"}, f.targetsAfter(ProbeFailed, ProbeFailed))
	assert.Empty(t, f.state.Deregistration(mark).Stuck)
}

func TestTheAPIsNameStaysWhileItsNginxIsOffAndEveryCheckFails(t *testing.T) {
	f := newAPIFixture(t, desired.ProviderNginx)
	f.service.Record.Mode = desired.RecordToBalancer
	f.reconcile(ProbePassed, ProbePassed)
	published := f.recordValues()
	assert.Len(t, published, 1)

	f.servers[2].Off = true
	f.reconcile(ProbeFailed, ProbeFailed)

	assert.Equal(t, published, f.recordValues())
}

// protectionRecorder notes whether any request has asked for protection.
type protectionRecorder struct {
	Providers
	wasAsked bool
}

func (r *protectionRecorder) ReconcileBalancer(request BalancerRequest) Outcome {
	r.wasAsked = r.wasAsked || request.Protect
	return r.Providers.ReconcileBalancer(request)
}

func TestTheAPIsBalancerIsProtectedOnlyAfterAPlanHasShownIt(t *testing.T) {
	approval := Approval{Protections: []string{"lb"}}
	tests := map[string]struct {
		prepare  func(*fixture)
		protects bool
	}{
		"a sync of a state from before approvals": {prepare: func(*fixture) {}},
		"an apply whose plan lacked it":           {prepare: func(f *fixture) { f.state.Switch(Source{}, &Approval{}) }},
		"a plan of another service": {prepare: func(f *fixture) {
			f.apiServices = nil
			f.state.BeginForecast(Source{}, f.services())
		}},
		"a plan":                  {func(f *fixture) { f.state.BeginForecast(Source{}, f.services()) }, true},
		"an apply that starts":    {func(f *fixture) { f.state.RecordApproval(f.services(), approval) }, true},
		"an apply that publishes": {func(f *fixture) { f.state.Switch(Source{}, &approval) }, true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newAPIFixture(t, desired.ProviderHetzner)
			test.prepare(f)

			joining := &protectionRecorder{Providers: f.providers}
			f.state.Preregister(f.observe(notProbed, notProbed), "web", "s0", "", joining)
			publishing := &protectionRecorder{Providers: f.providers}
			f.state.Reconcile(f.observe(ProbePassed, ProbePassed), publishing, false)

			assert.Equal(t, test.protects, joining.wasAsked)
			assert.Equal(t, test.protects, publishing.wasAsked)
		})
	}
}
