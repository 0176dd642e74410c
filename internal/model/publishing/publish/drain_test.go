package publish

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

// healthQuery asks about s0, whose probe has this result.
func (f *fixture) healthQuery(mark DrainMark, result ProbeResult) HealthQuery {
	return HealthQuery{
		DrainMark:   mark,
		Desired:     f.desiredState(),
		Observation: f.observe(result, notProbed),
		Since:       f.providers.now,
	}
}

func TestADrainMarkDeregistersItsServer(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	mark := DrainMark{Server: "s0", Nonce: "run"}

	f.state.AddDrainMark(mark)
	assert.NotEmpty(t, f.state.Deregistration(mark).Stuck, "no pass has taken it out yet")

	assert.Equal(t, []string{"s1"}, f.targetsAfter(ProbePassed, ProbePassed))
	assert.Equal(t, Deregistration{DrainedAt: f.providers.now.Add(10 * time.Second)}, f.state.Deregistration(mark))
}

func TestTheLastInstanceStaysUnlessItsServerIsDeleted(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbeFailed, ProbePassed)
	mark := DrainMark{Server: "s1", Nonce: "run"}

	f.state.AddDrainMark(mark)
	assert.Equal(t, []string{"s1"}, f.targetsAfter(ProbeFailed, ProbePassed))
	assert.Empty(t, f.state.Deregistration(mark).Stuck)
	assert.Equal(t, []string{"192.0.2.2"}, f.recordValues())

	mark.Permanent = true
	f.state.AddDrainMark(mark)
	assert.Empty(t, f.targetsAfter(ProbeFailed, ProbePassed))
	assert.Empty(t, f.recordValues())
}

func TestOnlyItsOwnRunRemovesADrainMark(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	f.state.AddDrainMark(DrainMark{Server: "s0", Nonce: "run"})

	f.state.RemoveDrainMark(DrainMark{Server: "s0", Nonce: "an earlier run"})
	assert.Equal(t, []string{"s1"}, f.targetsAfter(ProbePassed, ProbePassed))

	assert.Equal(t, []string{"s0"}, f.state.ReleaseDrainMarks("run"))
	assert.Equal(t, []string{"s1"}, f.targetsAfter(notProbed, ProbePassed), "probes from before the change do not count")
	assert.Equal(t, []string{"s0", "s1"}, f.targetsAfter(ProbePassed, ProbePassed))
}

func TestWhenADrainedServerHasToBecomeHealthy(t *testing.T) {
	tests := map[string]struct {
		before, after ProbeResult
		healthType    desired.HealthType
		allInstances  bool
		wantWait      bool
	}{
		"it served, and fails":               {before: ProbePassed, after: ProbeFailed, wantWait: true},
		"it served, and passes":              {before: ProbePassed, after: ProbePassed},
		"it has no health check":             {before: ProbePassed, after: ProbeFailed, healthType: desired.HealthNone},
		"it did not serve":                   {before: ProbeFailed, after: ProbeFailed},
		"it did not serve, but all must":     {before: ProbeFailed, after: ProbeFailed, allInstances: true, wantWait: true},
		"all must, and it passes":            {before: ProbeFailed, after: ProbePassed, allInstances: true},
		"the worker may have no route to it": {before: ProbeFailed, after: ProbeTimedOut, allInstances: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.reconcile(test.before, ProbePassed)
			mark := DrainMark{Server: "s0"}
			f.state.AddDrainMark(mark)
			if test.healthType != "" {
				f.service.Health.Type = test.healthType
			}

			query := f.healthQuery(mark, test.after)
			query.AllInstances = test.allInstances
			wait := f.state.HealthWait(query)

			if test.wantWait {
				assert.Contains(t, wait.Reason, "service web to be healthy")
			} else {
				assert.Zero(t, wait)
			}
		})
	}
}

func TestRegistrationWaitsForTheLoadBalancersOwnCheck(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	f.state.LoadBalancers[0].FailingChecks = []string{"s0"}

	want := Wait{Reason: "the health check of load balancer lb to pass", Limit: time.Minute}
	assert.Equal(t, want, f.state.RegistrationWait(DrainMark{Server: "s0"}, f.services()))
	assert.Zero(t, f.state.RegistrationWait(DrainMark{Server: "s1"}, f.services()))
}
