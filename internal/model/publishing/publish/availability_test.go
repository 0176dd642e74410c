package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

func (s *scene) coming() *desired.Cluster {
	return &desired.Cluster{Services: desired.Services{s.service}, Servers: []desired.Server{{Host: desired.Host{Name: "s0"}}, {Host: desired.Host{Name: "s1"}}}}
}

func TestAvailability(t *testing.T) {
	s := newScene(t)
	s.pass(ProbePassed, ProbePassed)
	judge := func(first, second ProbeResult) []Availability {
		return s.Availability(s.survey(first, second), s.coming(), s.now)
	}
	both := []Availability{{Service: "web", Serving: []string{"s0", "s1"}}}
	assert.Equal(t, both, judge(ProbeTimedOut, ProbeTimedOut), "unknown is not down")

	found := judge(ProbePassed, ProbeFailed)
	assert.Equal(t, []Availability{{Service: "web", Serving: []string{"s0"}, Unhealthy: []string{"s1"}}}, found)
	found[0].ApplyProbes(s.survey(ProbeFailed, ProbePassed))
	assert.Equal(t, both[0].Serving, found[0].Serving, "it answers on the port of the coming plan")

	s.AddDrainMark(DrainMark{Server: "s0"})
	assert.Equal(t, []Availability{{Service: "web", Serving: []string{"s1"}, Idle: []string{"s0"}}}, judge(ProbePassed, ProbePassed))
	s.service.Health.Wait = 0
	assert.Empty(t, judge(ProbePassed, ProbeFailed))
}

func TestAnInstanceThatWasDownMustComeBackToo(t *testing.T) {
	s := newScene(t)
	s.pass(ProbeFailed, ProbePassed)
	mark := DrainMark{Server: "s0"}
	s.AddDrainMark(mark)
	waits := func(result ProbeResult, all bool) bool {
		return s.HealthWait(HealthQuery{Mark: mark, Desired: s.coming(), Observation: s.survey(result, ""), Since: s.now, AllInstances: all}).Reason != ""
	}
	assert.False(t, waits(ProbeFailed, false))
	assert.True(t, waits(ProbeFailed, true))
	assert.False(t, waits(ProbePassed, true))
	assert.False(t, waits(ProbeTimedOut, true), "the worker may never have been able to reach it")
}

func TestAHandoverNeedsAHealthyInstance(t *testing.T) {
	was, is := newScene(t), newScene(t)
	assert.Empty(t, RedefinedServices(desired.Services{was.service}, is.coming()))
	is.service.Instances[0].Port, is.service.Instances[1].Port = 81, 81
	names := RedefinedServices(desired.Services{was.service}, is.coming())
	waits := func(before, first, second ProbeResult) bool {
		return CutoverWait(names, was.survey(before, ProbeFailed), is.survey(first, second)).Reason != ""
	}
	assert.True(t, waits(ProbePassed, ProbeFailed, ProbeTimedOut))
	assert.False(t, waits(ProbePassed, ProbeFailed, ProbePassed))
	assert.False(t, waits(ProbePassed, "", ""), "unknown withdraws nothing")
	assert.False(t, waits(ProbeFailed, ProbeFailed, ProbeFailed), "there is nothing to lose")
}
