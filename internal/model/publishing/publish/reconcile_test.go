package publish

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

func TestNewResourcesWorkBeforeOldOnesAreDeleted(t *testing.T) {
	f := newFixture(t)
	f.service.Record.Mode = desired.RecordToBalancer
	f.reconcile(ProbePassed, ProbeFailed)

	f.service.Balancer.Name = "new"
	f.service.Record.Name = "www"
	f.providers.writes = nil
	f.reconcile(ProbePassed, ProbeFailed)

	assert.Equal(t, []string{
		"new: create",
		"new: listen on  port 80",
		"new: add s0 (s0)",
		"www.example.com: A 203.0.0.3, ttl 60",
		"web.example.com: withdraw A 203.0.0.2",
		"delete lb",
	}, f.providers.writes)
}

func TestAPrecreatedBalancerSurvivesPassesOverTheOldDesiredState(t *testing.T) {
	f := newFixture(t)
	f.state.Switch(Source{Desired: "old", Credentials: "old secrets"}, nil)
	f.state.Prepare(f.services(), "new secrets", f.providers)
	f.reconcileNothing()
	assert.Len(t, f.providers.balancers, 1)
	assert.Equal(t, []digest.Digest{"new secrets", "old", "old secrets"}, f.state.Blobs())

	f.state.Switch(Source{Desired: "another", Credentials: "other secrets"}, nil)
	assert.Contains(t, f.state.Blobs(), digest.Digest("new secrets"), "they are needed to delete the load balancer")
	f.reconcileNothing()
	assert.Empty(t, f.providers.balancers)
}

func TestANameMovesOnlyToABalancerThatWorks(t *testing.T) {
	tests := map[string]struct {
		brokenBalancer string
		probes         ProbeResult
	}{
		"the new load balancer cannot be set up": {brokenBalancer: "new", probes: ProbePassed},
		"the instances' health is unknown":       {probes: notProbed},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.service.Record.Mode = desired.RecordToBalancer
			f.reconcile(ProbePassed, ProbePassed)
			oldValues := f.recordValues()

			f.skip(time.Hour)
			f.providers.brokenBalancer = test.brokenBalancer
			f.service.Balancer.Name = "new"
			assert.Len(t, f.reconcile(test.probes, test.probes).Errors, 1)
			assert.Equal(t, oldValues, f.recordValues())
			assert.Contains(t, f.providers.balancers, "lb")

			f.providers.brokenBalancer = ""
			assert.Equal(t, []string{"s0", "s1"}, f.targetsAfter(ProbePassed, ProbePassed))
			assert.Equal(t, []string{f.providers.balancers["new"].address()}, f.recordValues())
			assert.NotContains(t, f.providers.balancers, "lb")
		})
	}
}

func TestAHostNameThatDoesNotResolveRemovesNoValue(t *testing.T) {
	f := newFixture(t)
	f.service.Instances[0].Private = true
	f.servers[0].Private = "10.0.0.2"
	f.reconcile(ProbePassed, ProbePassed)

	f.servers[0].Public = ""
	f.servers[0].Unresolved = true
	report := f.reconcile(ProbePassed, ProbePassed)

	require.ErrorContains(t, report.Err(), "the host name of s0 does not resolve")
	assert.Equal(t, []string{"192.0.2.1", "192.0.2.2"}, f.recordValues())
}

func TestARenamedServiceKeepsItsBalancer(t *testing.T) {
	f := newFixture(t)
	f.service.Record.Mode = desired.RecordToBalancer
	f.service.Health.Type = desired.HealthHeartbeat
	f.reconcile(notProbed, notProbed)
	f.heartbeat("s0", true)
	f.reconcile(notProbed, notProbed)
	address := f.recordValues()[0]
	beforeRename := f.observe(notProbed, notProbed)

	f.service.Name = "site"
	f.service.RenamedFrom = "web"
	f.service.Balancer = new(*f.service.Balancer)
	f.service.Balancer.Name = "new"
	f.service.Record = new(*f.service.Record)
	f.service.Record.Name = "site"

	f.providers.writes = nil
	f.state.Prepare(f.services(), "", f.providers)
	f.state.Preregister(f.observe(notProbed, notProbed), "site", "s0", "", f.providers)
	f.state.Reconcile(beforeRename, f.providers, false)
	assert.Empty(t, f.providers.writes, "nothing changes until the apply publishes")

	oldRecord := Deletion{Kind: KindRecord, Name: "web.example.com"}
	f.state.Switch(Source{Desired: "renamed"}, &Approval{Deletions: []Deletion{oldRecord}})
	assert.Equal(t, []string{"s0"}, f.targetsAfterHeartbeats(), "its heartbeat still counts")
	assert.Equal(t, []string{
		"new: " + string(RenameBalancer),
		"site.example.com: A " + address + ", ttl 60",
		"web.example.com: withdraw A " + address,
	}, f.providers.writes)

	f.heartbeat("s1", true)
	assert.Equal(t, []string{"s0", "s1"}, f.targetsAfterHeartbeats(), "a heartbeat under the former name counts too")
}

func TestOnlyResourcesPendingDeletionCanBeForgotten(t *testing.T) {
	f := newFixture(t)
	f.providers.ownsZone = true
	f.reconcile(ProbePassed, ProbePassed)
	require.ErrorContains(t, f.state.Forget([]string{"lb"}).Err(), "nothing named lb is waiting to be removed")

	f.state.Switch(Source{}, &Approval{})
	f.reconcileNothing()
	report := f.state.Forget([]string{"lb", "web.example.com"})

	require.NoError(t, report.Err())
	assert.Len(t, report.Changes, 2)
	assert.True(t, f.state.IsIdle())
	assert.Contains(t, f.providers.balancers, "lb")
}

// lockedProviders accepts only one set of credentials.
type lockedProviders struct {
	*fakeProviders
	accepted digest.Digest
}

func (p lockedProviders) authorize(request Request, send func() Outcome) Outcome {
	if request.Credentials != p.accepted && request.PreviousCredentials != p.accepted {
		return Outcome{Error: "denied"}
	}
	outcome := send()
	outcome.UsedPreviousCredentials = request.Credentials != p.accepted
	return outcome
}

func (p lockedProviders) ReconcileBalancer(request BalancerRequest) Outcome {
	return p.authorize(request.Request, func() Outcome { return p.fakeProviders.ReconcileBalancer(request) })
}

func (p lockedProviders) ReconcileRecord(request RecordRequest) Outcome {
	return p.authorize(request.Request, func() Outcome { return p.fakeProviders.ReconcileRecord(request) })
}

func TestDeniedCredentialsFailOnlyTheirApply(t *testing.T) {
	f := newFixture(t)
	providers := lockedProviders{fakeProviders: f.providers, accepted: "good"}
	apply := func(credentials digest.Digest) Report {
		f.state.Switch(Source{Desired: "desired", Credentials: credentials}, nil)
		return f.state.Reconcile(f.observe(ProbePassed, ProbePassed), providers, false)
	}
	assert.Empty(t, apply("good").Errors)

	for _, wrong := range []digest.Digest{"wrong", "wrong again"} {
		assert.Len(t, apply(wrong).Errors, 2)

		laterPass := f.state.Reconcile(f.observe(ProbeFailed, ProbePassed), providers, false)
		assert.Empty(t, laterPass.Errors)
		assert.Equal(t, []string{"s1"}, f.state.LoadBalancers[0].Servers)
		assert.Equal(t, []string{"192.0.2.2"}, f.recordValues())
		assert.Contains(t, f.state.Blobs(), providers.accepted)
	}

	providers.accepted = "rotated"
	assert.Empty(t, apply("rotated").Errors)
	assert.NotContains(t, f.state.Blobs(), digest.Digest("good"))
}
