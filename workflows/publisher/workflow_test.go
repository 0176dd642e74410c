package publisher_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func TestRequestsAfterAFirstPublication(t *testing.T) {
	type requests = []protocol.PublisherRequest
	deregister := markRequest(protocol.PublisherDeregister, "a")
	release := markRequest(protocol.PublisherReleaseMarks, "")
	suspend := request(protocol.PublisherSuspend, "")
	refresh := request(protocol.PublisherRefresh, "")

	tests := map[string]struct {
		requests requests
		// wantCalls and wantWarning are about the last request.
		wantCalls   []string
		wantWarning string
		wantTargets []string
	}{
		"a refresh reconciles the published state": {
			requests:    requests{refresh},
			wantCalls:   []string{"observe v1", "balancer", "record"},
			wantTargets: []string{"a", "b"},
		},
		"a switch reconciles the new state": {
			requests:    requests{request(protocol.PublisherSwitch, "v2")},
			wantCalls:   []string{"observe v2", "balancer", "record"},
			wantTargets: []string{"a", "b"},
		},
		"a failed apply keeps the published state": {
			requests:    requests{request(protocol.PublisherSwitchIfUnpublished, "v2")},
			wantCalls:   []string{"observe v1", "balancer", "record"},
			wantWarning: "the services stay as they were last published",
			wantTargets: []string{"a", "b"},
		},
		"a failed apply of the published state has no warning": {
			requests:    requests{request(protocol.PublisherSwitchIfUnpublished, "v1")},
			wantCalls:   []string{"observe v1", "balancer", "record"},
			wantTargets: []string{"a", "b"},
		},
		"deregistering takes the server out": {
			requests:    requests{deregister},
			wantCalls:   []string{"observe v1 a", "balancer", "record"},
			wantTargets: []string{"b"},
		},
		"a refresh leaves a deregistered server out": {
			requests:    requests{deregister, refresh},
			wantCalls:   []string{"observe v1", "balancer", "record"},
			wantTargets: []string{"b"},
		},
		"registering puts the server back": {
			requests:    requests{deregister, markRequest(protocol.PublisherRegister, "a")},
			wantCalls:   []string{"observe v1 a", "balancer", "record"},
			wantTargets: []string{"a", "b"},
		},
		"releasing a run's marks puts its servers back": {
			requests:    requests{deregister, release},
			wantCalls:   []string{"observe v1 a", "balancer", "record"},
			wantTargets: []string{"a", "b"},
		},
		"releasing no marks makes no pass": {
			requests:    requests{release},
			wantTargets: []string{"a", "b"},
		},
		"a suspended publisher makes no pass": {
			requests:    requests{suspend, refresh},
			wantWarning: "nothing is published until the next slipway apply",
			wantTargets: []string{"a", "b"},
		},
		"a switch ends the suspension": {
			requests:    requests{suspend, request(protocol.PublisherSwitch, "v2")},
			wantCalls:   []string{"observe v2", "balancer", "record"},
			wantTargets: []string{"a", "b"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			all := slices.Concat(requests{request(protocol.PublisherSwitch, "v1")}, test.requests)
			last := f.run(publish.State{}, all...)[len(all)-1]

			require.NoError(t, last.err)
			assert.Equal(t, test.wantCalls, last.calls)
			assert.Equal(t, test.wantTargets, f.finalState().LoadBalancers[0].Servers)
			if test.wantWarning == "" {
				assert.Empty(t, last.Report.Warnings)
			} else {
				require.Len(t, last.Report.Warnings, 1)
				assert.Contains(t, last.Report.Warnings[0], test.wantWarning)
			}
		})
	}
}

func TestAFailedFirstApplyIsPublished(t *testing.T) {
	f := newFixture(t)
	results := f.run(publish.State{}, request(protocol.PublisherSwitchIfUnpublished, "v1"))

	assert.Equal(t, []string{"created load balancer lb", "created DNS record web.example.com"}, results[0].events)
	assert.EqualValues(t, "v1", f.finalState().Desired)
}

func TestDeregisteringReportsTheEndOfTheDrainTime(t *testing.T) {
	f := newFixture(t)
	start := f.env.Now()
	deregister := markRequest(protocol.PublisherDeregister, "a")
	results := f.run(publish.State{}, request(protocol.PublisherSwitch, "v1"), deregister)

	assert.Empty(t, results[1].Deregistration.Stuck)
	assert.WithinDuration(t, start.Add(2*time.Hour+10*time.Second), results[1].Deregistration.DrainedAt, time.Second)
}

func TestUnpublishingDeletesOnlyWhatIsApproved(t *testing.T) {
	record := publish.Deletion{Kind: publish.KindRecord, Name: "web.example.com"}
	balancer := publish.Deletion{Kind: publish.KindBalancer, Name: "lb", ID: 7}

	tests := map[string]struct {
		approved  []publish.Deletion
		wantCalls []string
		wantEnded bool
	}{
		"everything": {
			approved:  []publish.Deletion{record, balancer},
			wantCalls: []string{"observe", "delete record", "delete balancer"},
			wantEnded: true,
		},
		"the record": {
			approved:  []publish.Deletion{record},
			wantCalls: []string{"observe", "delete record", "read balancer"},
		},
		"the load balancer, to which the record still points": {
			approved:  []publish.Deletion{balancer},
			wantCalls: []string{"observe", "read record"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			unpublish := request(protocol.PublisherUnpublish, "")
			unpublish.Approval = &publish.Approval{Deletions: test.approved}
			results := f.run(publish.State{}, request(protocol.PublisherSwitch, "v1"), unpublish)

			assert.Equal(t, test.wantCalls, results[1].calls)
			assert.Equal(t, test.wantEnded, results[1].Report.Unapproved == 0)
			assert.Equal(t, test.wantEnded, f.env.GetWorkflowError() == nil, "the workflow ends once nothing is left")
		})
	}
}

func TestUnpublishingAbandonsAnNginxUnlessTheRunWasCancelled(t *testing.T) {
	for kind, wantAbandoned := range map[failure.Kind]bool{failure.Permanent: true, failure.Superseded: false} {
		t.Run(string(kind), func(t *testing.T) {
			f := newFixture(t)
			f.balancerErrors = failures(kind, 1)
			nginx := publish.LoadBalancer{Spec: desired.Balancer{Provider: desired.ProviderNginx, Name: "lb"}, Edge: "a"}
			state := publish.State{LoadBalancers: []publish.LoadBalancer{nginx}}
			report := f.run(state, request(protocol.PublisherUnpublish, ""))[0].Report

			assert.Equal(t, wantAbandoned, len(report.Errors) == 0)
			assert.Equal(t, wantAbandoned, f.env.GetWorkflowError() == nil)
		})
	}
}

func TestACancelledRunRevokesItsApproval(t *testing.T) {
	f := newFixture(t)
	apply := request(protocol.PublisherSwitch, "v1")
	apply.Approval = &publish.Approval{Deletions: []publish.Deletion{{Kind: publish.KindRecord, Name: "old"}}}
	f.run(publish.State{}, apply, protocol.PublisherRequest{Op: protocol.PublisherReleaseMarks, Cancelled: true})

	assert.Equal(t, &publish.Approval{}, f.finalState().Approval)
}

func TestAControlPlaneIsPreregisteredInAPreparedBalancer(t *testing.T) {
	f := newFixture(t)
	preregister := request(protocol.PublisherPreregister, "v1")
	preregister.Names = []string{"web"}
	preregister.DrainMark.Server = "b"
	results := f.run(publish.State{}, request(protocol.PublisherPrepare, "v1"), preregister)

	assert.Equal(t, []string{"balancer"}, results[0].calls)
	assert.True(t, f.balancerRequests[0].CreateOnly)
	assert.Equal(t, "192.0.2.9:443", results[1].Endpoint)

	state := f.finalState()
	assert.Equal(t, []string{"b"}, state.LoadBalancers[0].Servers)
	assert.Empty(t, state.Desired, "nothing is published yet")
}

func TestRetriesOfAProvider(t *testing.T) {
	tests := map[string]struct {
		errors       []error
		wantAttempts int
		wantFailed   bool
		wantOutage   bool
	}{
		"a permanent error is not retried": {failures(failure.Permanent, 1), 1, true, false},
		"a short outage is waited out":     {failures(failure.Unreachable, 2), 3, false, false},
		"a long outage is reported":        {failures(failure.Unreachable, 20), 4, true, true},
		"a lock gets eight attempts":       {failures(failure.NotReady, 20), 8, true, false},
		"a transient error gets eight too": {failures(failure.Transient, 20), 8, true, false},
		"the rate limit is waited out":     {failures(failure.RateLimited, 20), 21, false, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.balancerErrors = test.errors
			result := f.run(publish.State{}, request(protocol.PublisherSwitch, "v1"))[0]

			require.NoError(t, result.err)
			assert.Len(t, f.balancerRequests, test.wantAttempts)
			assert.Equal(t, test.wantFailed, len(result.Report.Errors) > 0)
			assert.Equal(t, test.wantOutage, result.Outage)
		})
	}
}

func TestAfterOneOutageNoOtherProviderIsWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.service.Record.Mode = desired.RecordDirect
	f.balancerErrors = failures(failure.Unreachable, 20)
	f.recordErrors = failures(failure.Unreachable, 20)
	f.run(publish.State{}, request(protocol.PublisherSwitch, "v1"))

	assert.Len(t, f.recordErrors, 19)
}

func TestWhatAFailedAttemptCreatedIsTracked(t *testing.T) {
	f := newFixture(t)
	created := publish.Outcome{
		MayHaveWritten: true,
		ID:             "7",
		Changes:        []publish.Change{{Kind: publish.KindBalancer, Name: "lb", Action: publish.Create}},
	}
	f.balancerErrors = []error{failure.Detailed(failure.Permanent, "no such certificate", created)}
	result := f.run(publish.State{}, request(protocol.PublisherSwitch, "v1"))[0]

	assert.Equal(t, []string{"created load balancer lb", "failed"}, result.events)
	assert.Equal(t, "7", f.finalState().LoadBalancers[0].ID)
}

func TestALastingFailureIsEmittedOnce(t *testing.T) {
	f := newFixture(t)
	f.balancerErrors = failures(failure.Permanent, 2)
	results := f.run(publish.State{}, request(protocol.PublisherSwitch, "v1"), request(protocol.PublisherRefresh, ""))

	assert.Equal(t, []string{"failed"}, results[0].events)
	assert.NotEmpty(t, results[1].Report.Errors)
	assert.Empty(t, results[1].events)
}

func TestOnlyARefreshOutsideTheRunFallsBackToEarlierCredentials(t *testing.T) {
	for runID, wantFallback := range map[string]digest.Digest{"": "old", "run/shop/2": ""} {
		t.Run("run="+runID, func(t *testing.T) {
			f := newFixture(t)
			source := publish.Source{Desired: "v2", Credentials: "new"}
			lb := publish.LoadBalancer{Spec: *f.service.Balancer, Resource: publish.Resource{Credentials: "old"}}
			state := publish.State{Source: source, LoadBalancers: []publish.LoadBalancer{lb}}
			f.run(state, protocol.PublisherRequest{Op: protocol.PublisherRefresh, Source: source, RunWorkflowID: runID})

			assert.Equal(t, wantFallback, f.balancerRequests[0].PreviousCredentials)
			assert.Equal(t, runID, f.balancerRequests[0].RunWorkflowID)
		})
	}
}

func TestRequestsRunOneAtATime(t *testing.T) {
	f := newFixture(t)
	f.balancerErrors = failures(failure.Unreachable, 2)
	var first, second result
	f.sendAt(time.Hour, request(protocol.PublisherSwitch, "v1"), &first)
	f.sendAt(time.Hour+time.Second, request(protocol.PublisherSwitch, "v2"), &second)
	f.continueAsNewAt(2 * time.Hour)
	f.env.ExecuteWorkflow(protocol.PublisherWorkflow, publish.State{Owner: owner()})

	assert.Equal(t, []string{"observe v1", "balancer", "balancer", "balancer", "record"}, first.calls)
	assert.Equal(t, []string{"observe v2", "balancer", "record"}, second.calls)
}

func TestBeforeContinuingAsNewItFinishesOneRequestAndRejectsTheNext(t *testing.T) {
	f := newFixture(t)
	f.balancerErrors = failures(failure.Unreachable, 2)
	var first, second result
	f.sendAt(time.Hour, request(protocol.PublisherSwitch, "v1"), &first)
	f.continueAsNewAt(time.Hour + 100*time.Millisecond)
	f.sendAt(time.Hour+time.Second, request(protocol.PublisherSwitch, "v2"), &second)
	f.env.ExecuteWorkflow(protocol.PublisherWorkflow, publish.State{Owner: owner()})

	assert.Len(t, first.Report.Changes, 2)
	assert.Equal(t, failure.NotReady, failure.KindOf(second.err))
	assert.EqualValues(t, "v1", f.finalState().Desired)
}

func TestAnUnknownOperationIsRefused(t *testing.T) {
	f := newFixture(t)
	err := f.run(publish.State{}, request("polish", ""))[0].err

	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.ErrorContains(t, err, `no operation "polish"`)
}

func TestAHeartbeatDecidesTheNextPass(t *testing.T) {
	f := newFixture(t)
	f.service.Health.Type = desired.HealthHeartbeat
	f.env.RegisterDelayedCallback(func() {
		f.env.SignalWorkflow(protocol.HeartbeatSignal, publish.Heartbeat{Service: "web", Server: "a", Healthy: new(false)})
		f.env.SignalWorkflow(protocol.HeartbeatSignal, publish.Heartbeat{Service: "web", Server: "b"})
	}, 90*time.Minute)
	f.run(publish.State{}, request(protocol.PublisherSwitch, "v1"), request(protocol.PublisherRefresh, ""))

	assert.Equal(t, []string{"b"}, f.finalState().LoadBalancers[0].Servers)
}

func TestThePublisherDistinguishesItsOwnDowntimeFromMissingHeartbeats(t *testing.T) {
	f := newFixture(t)
	start := f.env.Now()
	f.continueAsNewAt(time.Hour + time.Second)
	f.env.ExecuteWorkflow(protocol.PublisherWorkflow, publish.State{
		Source: publish.Source{Desired: "v1"},
		Uptime: publish.Uptime{Tick: time.Minute, SeenAt: start.Add(-24 * time.Hour)},
	})

	uptime := f.finalState().Uptime
	assert.WithinDuration(t, start.Add(time.Minute), uptime.Since, time.Second)
	assert.WithinDuration(t, start.Add(time.Hour), uptime.SeenAt, time.Second)
}
