package publish

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestWhichEvidenceRemovesAnInstance(t *testing.T) {
	both := []string{"s0", "s1"}
	onlyS1 := []string{"s1"}
	tests := map[string]struct {
		s0, s1 ProbeResult
		s0Off  bool
		s0Gone bool
		want   []string
	}{
		"a failed probe":                           {s0: ProbeFailed, s1: ProbePassed, want: onlyS1},
		"every probe fails":                        {s0: ProbeFailed, s1: ProbeFailed},
		"a timeout while another instance answers": {s0: ProbeTimedOut, s1: ProbePassed, want: onlyS1},
		"not a timeout of every probe":             {s0: ProbeTimedOut, s1: ProbeTimedOut, want: both},
		"not a timeout of the only probe":          {s0: ProbeTimedOut, want: both},
		"not a probe that could not be made":       {s1: ProbePassed, want: both},
		"a server that is off":                     {s0Off: true, want: onlyS1},
		"a deleted server whose address answers":   {s0: ProbePassed, s1: ProbePassed, s0Gone: true, want: onlyS1},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.reconcile(ProbePassed, ProbePassed)
			f.skip(1000 * time.Hour)
			f.servers[0].Off = test.s0Off
			f.servers[0].Gone = test.s0Gone

			assert.Equal(t, test.want, f.targetsAfter(test.s0, test.s1))
			assert.Len(t, f.recordValues(), len(test.want))
		})
	}
}

func TestUnknownHealthPublishesNothingNew(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, []string{"s1"}, f.targetsAfter(notProbed, ProbePassed))
	assert.Empty(t, f.targetsAfter(notProbed, ProbeFailed))
	assert.Empty(t, f.targetsAfter(notProbed, notProbed))
	assert.Empty(t, f.recordValues())
}

func TestHeartbeatsDecideMembership(t *testing.T) {
	f := newFixture(t)
	f.service.Health.Type = desired.HealthHeartbeat
	f.state.Prepare(f.services(), "credentials", f.providers)
	f.state.RecordHeartbeat(Heartbeat{Service: "web", Server: "s0"}, f.providers.now)
	f.state.Switch(Source{Desired: "desired"}, nil)
	assert.Equal(t, []string{"s0"}, f.targetsAfterHeartbeats(), "a heartbeat that came during the apply counts")

	f.runFor(15 * time.Minute)
	f.heartbeat("s1", true)
	assert.Equal(t, []string{"s0", "s1"}, f.targetsAfterHeartbeats())

	f.skip(time.Second)
	assert.Equal(t, []string{"s1"}, f.targetsAfterHeartbeats(), "the heartbeat of s0 has expired")

	f.service.HeartbeatTimeout = 0
	assert.Equal(t, []string{"s0", "s1"}, f.targetsAfterHeartbeats(), "without a timeout, none expires")

	f.heartbeat("s1", false)
	assert.Equal(t, []string{"s0"}, f.targetsAfterHeartbeats())
	assert.Empty(t, f.state.IgnoredHeartbeat)
}

func TestAnUnusableHeartbeatIsExplained(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)

	f.heartbeat("s0", true)
	assert.Equal(t, "the health.type of service web is not heartbeat", f.state.IgnoredHeartbeat)
	f.heartbeat("s9", true)
	assert.Equal(t, `service "web" has no instance on server "s9"`, f.state.IgnoredHeartbeat)
}

// newHeartbeatFixture returns a fixture whose two instances have just sent a heartbeat, and are published.
func newHeartbeatFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.service.Health.Type = desired.HealthHeartbeat
	f.reconcile(notProbed, notProbed)
	f.heartbeat("s0", true)
	f.heartbeat("s1", true)
	f.reconcile(notProbed, notProbed)
	return f
}

func TestNoHeartbeatExpiresDuringDowntime(t *testing.T) {
	downtimes := map[string]time.Duration{
		"a short downtime at the end of the timeout": 3 * time.Minute,
		"a week of downtime":                         7 * 24 * time.Hour,
	}
	for name, downtime := range downtimes {
		t.Run(name, func(t *testing.T) {
			f := newHeartbeatFixture(t)
			f.runFor(14 * time.Minute)
			f.skip(downtime)
			assert.Equal(t, []string{"s0", "s1"}, f.targetsAfterHeartbeats())
			assert.Equal(t, Unknown, f.state.Services[0].Instances[0].Health)

			f.runFor(15 * time.Minute)
			f.heartbeat("s1", true)
			assert.Equal(t, []string{"s0", "s1"}, f.targetsAfterHeartbeats())

			f.runFor(time.Second)
			assert.Equal(t, []string{"s1"}, f.targetsAfterHeartbeats(), "s0 has missed a whole timeout since")
			assert.Len(t, f.recordValues(), 1)
		})
	}
}

func TestDowntimeRestoresNoUnhealthyInstance(t *testing.T) {
	f := newHeartbeatFixture(t)
	f.runFor(16 * time.Minute)
	f.heartbeat("s1", true)
	assert.Equal(t, []string{"s1"}, f.targetsAfterHeartbeats())

	f.skip(time.Hour)
	f.heartbeat("s1", false)
	assert.Empty(t, f.targetsAfterHeartbeats())
	assert.Equal(t, Unhealthy, f.state.Services[0].Instances[0].Health)
}

func TestDowntimeExtendsTheWaitForAHeartbeat(t *testing.T) {
	f := newHeartbeatFixture(t)
	mark := DrainMark{Server: "s0"}
	f.state.AddDrainMark(mark)
	f.runFor(time.Second)
	query := f.healthQuery(mark, notProbed)
	assert.Equal(t, time.Minute, f.state.HealthWait(query).Limit)

	f.state.Uptime.Record(f.providers.now.Add(time.Hour))
	assert.Equal(t, 3*time.Minute, f.state.HealthWait(query).Limit)
}
