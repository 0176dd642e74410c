package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

func (s *scene) coming() *desired.Plan {
	return &desired.Plan{Services: desired.Services{s.service}, Servers: []desired.Server{{Host: desired.Host{Name: "s0"}}, {Host: desired.Host{Name: "s1"}}}}
}

func TestAvailability(t *testing.T) {
	s := newScene(t)
	s.pass(Passed, Passed)
	judge := func(first, second Result) []Availability {
		return s.Availability(s.survey(first, second), s.coming(), s.now)
	}
	both := []Availability{{Service: "web", Serving: []string{"s0", "s1"}}}
	assert.Equal(t, both, judge(Silent, Silent), "unknown is not down")

	found := judge(Passed, Failed)
	assert.Equal(t, []Availability{{Service: "web", Serving: []string{"s0"}, Unhealthy: []string{"s1"}}}, found)
	found[0].Reconsider(s.survey(Failed, Passed))
	assert.Equal(t, both[0].Serving, found[0].Serving, "it answers on the port of the coming plan")

	s.Drain(Mark{Server: "s0"})
	assert.Equal(t, []Availability{{Service: "web", Serving: []string{"s1"}, Idle: []string{"s0"}}}, judge(Passed, Passed))
	s.service.Health.Wait = 0
	assert.Empty(t, judge(Passed, Failed))
}

func TestAnInstanceThatWasDownMustComeBackToo(t *testing.T) {
	s := newScene(t)
	s.pass(Failed, Passed)
	mark := Mark{Server: "s0"}
	s.Drain(mark)
	waits := func(result Result, all bool) bool {
		return s.Recovery(Recovery{Mark: mark, Plan: s.coming(), Survey: s.survey(result, ""), Since: s.now, All: all}).Reason != ""
	}
	assert.False(t, waits(Failed, false))
	assert.True(t, waits(Failed, true))
	assert.False(t, waits(Passed, true))
	assert.False(t, waits(Silent, true), "the worker may never have been able to reach it")
}

func TestAHandoverNeedsAHealthyInstance(t *testing.T) {
	was, is := newScene(t), newScene(t)
	assert.Empty(t, Redefined(desired.Services{was.service}, is.coming()))
	is.service.Instances[0].Port, is.service.Instances[1].Port = 81, 81
	names := Redefined(desired.Services{was.service}, is.coming())
	waits := func(before, first, second Result) bool {
		return Handover(names, was.survey(before, Failed), is.survey(first, second)).Reason != ""
	}
	assert.True(t, waits(Passed, Failed, Silent))
	assert.False(t, waits(Passed, Failed, Passed))
	assert.False(t, waits(Passed, "", ""), "unknown withdraws nothing")
	assert.False(t, waits(Failed, Failed, Failed), "there is nothing to lose")
}
