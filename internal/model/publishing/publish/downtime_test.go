package publish

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

// beating is a scene whose two instances have just sent a heartbeat.
func beating(t *testing.T) *scene {
	s := newScene(t)
	s.service.Health.Type = desired.HealthHeartbeat
	s.pass("", "")
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s0"}, s.now)
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s1"}, s.now)
	s.pass("", "")
	return s
}

// listen lets time go by while the publisher runs.
func (s *scene) listen(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.now = s.now.Add(min(s.Uptime.Tick, end.Sub(s.now)))
		s.Uptime.Record(s.now)
	}
}

func TestDowntimeExpiresNoHeartbeat(t *testing.T) {
	for name, downtime := range map[string]time.Duration{"a short one at the end of the timeout": 3 * time.Minute, "a week": 168 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			s := beating(t)
			s.listen(14 * time.Minute)
			s.now = s.now.Add(downtime)
			assert.Equal(t, "[s0 s1]", s.pass("", ""))
			assert.Equal(t, Unknown, s.instance("web", "s0").Health)
			s.listen(15 * time.Minute)
			s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s1"}, s.now)
			assert.Equal(t, "[s0 s1]", s.pass("", ""))
			s.listen(time.Second)
			assert.Equal(t, "[s1]", s.pass("", ""), "a whole timeout of silence is evidence")
			assert.Len(t, s.values(), 1)
		})
	}
}

func TestDowntimeExcusesNothingElse(t *testing.T) {
	s := beating(t)
	s.listen(16 * time.Minute)
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s1"}, s.now)
	assert.Equal(t, "[s1]", s.pass("", ""))
	s.now = s.now.Add(time.Hour)
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s1", Healthy: new(false)}, s.now)
	assert.Equal(t, "[]", s.pass("", ""))
	assert.Equal(t, Unhealthy, s.instance("web", "s0").Health)
}

func TestDowntimeLengthensTheWaitForAHeartbeat(t *testing.T) {
	s := beating(t)
	mark := DrainMark{Server: "s0"}
	s.AddDrainMark(mark)
	s.listen(time.Second)
	question := HealthQuery{Mark: mark, Desired: &desired.Cluster{}, Observation: s.survey("", ""), Since: s.now}
	assert.Equal(t, time.Minute, s.HealthWait(question).Limit)
	s.Uptime.Record(s.now.Add(time.Hour))
	assert.Equal(t, 3*time.Minute, s.HealthWait(question).Limit)
}
