package converge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// at returns the time that is this many seconds after the start of a convergence.
func at(second int) time.Time { return time.Date(2030, 1, 1, 0, 0, second, 0, time.UTC) }

func seconds(n int) text.Duration { return text.Duration(time.Duration(n) * time.Second) }

func timing() desired.Timing { return desired.Timing{Timeout: seconds(300), PollInterval: seconds(5)} }

// start starts a convergence that has only a stability gate, with a window of 60s, until options add to it.
func start(options ...func(*desired.Kubernetes)) *StateMachine {
	settings := &desired.Kubernetes{
		NodeLabelTiming: timing(),
		Gates:           desired.Gates{Stability: desired.StabilityGate{Timing: timing(), Window: seconds(60)}},
	}
	for _, option := range options {
		option(settings)
	}
	m := New(settings)
	m.CurrentStep(at(0))
	return &m
}

func withAllGates(settings *desired.Kubernetes) {
	settings.Gates.Ingress = &desired.IngressGate{Timing: timing()}
	settings.Gates.Services = &desired.ServicesGate{Timing: timing()}
	settings.Gates.Endpoints = &desired.EndpointsGate{Timing: timing()}
	settings.Gates.Flux = &desired.ObjectsGate{Timing: timing()}
	settings.Gates.Workloads = &desired.ObjectsGate{Timing: timing()}
}

// withHealing adds a workloads gate, and allows two heals with a cooldown of 45s.
func withHealing(settings *desired.Kubernetes) {
	settings.Gates.Workloads = &desired.ObjectsGate{Timing: timing()}
	settings.Heal = &desired.Heal{HealLimits: desired.HealLimits{Cooldown: seconds(45), MaxActions: 2}}
}

// observe records a watch that started when the last one ended.
func observe(m *StateMachine, second int, result CheckResult, proposals ...HealProposal) {
	duration := text.Duration(at(second).Sub(m.LastObservedAt))
	m.RecordObservation(Observation{CheckResult: result, Proposals: proposals, Duration: duration}, at(second))
}

func healthy() CheckResult { return NewCheckResult("fine", nil) }

func unhealthy() CheckResult { return NewCheckResult("", []string{"broken"}) }

func stepStates(m *StateMachine) []State {
	var states []State
	for _, step := range m.Steps() {
		states = append(states, step.State)
	}
	return states
}

func deletePod(name string) HealProposal {
	target := desired.Object{Namespace: "n", Kind: desired.Pod, Name: name}
	return HealProposal{Action: DeletePod, Target: target, UID: name, Reason: "stuck"}
}

func TestGatesRunInOrderEachWithItsOwnTimeout(t *testing.T) {
	m := start(withAllGates)
	var names []GateName
	for _, gate := range m.Gates {
		names = append(names, gate.Name)
	}
	assert.Equal(t, []GateName{IngressGate, ServicesGate, EndpointsGate, FluxGate, WorkloadsGate, StabilityGate}, names)

	observe(m, 299, unhealthy())
	assert.Equal(t, []State{Running, Pending, Pending, Pending, Pending, Pending}, stepStates(m))
	assert.False(t, m.ReachedAPI())

	observe(m, 300, healthy())
	assert.Equal(t, at(600), m.CurrentStep(at(300)).Deadline)
	m.SetTimeLeft(at(400))
	assert.Equal(t, seconds(200), *m.Gates[1].TimeLeft)

	observe(m, 600, UnknownResult("no API"))
	assert.Equal(t, []State{Passed, Failed, Pending, Pending, Pending, Pending}, stepStates(m))
	assert.Equal(t, "the services gate did not pass within 5m: no API", m.Error)
	assert.Nil(t, m.CurrentStep(at(601)))
	assert.True(t, m.ReachedAPI())
}

func TestTheStabilityWindow(t *testing.T) {
	// An observation is the second at which it is made, negated if the cluster is unhealthy then.
	for name, c := range map[string]struct {
		observations []int
		state        State
		reason       string
	}{
		"not yet complete": {[]int{1, 60}, Running, "all is well, and must stay so for 1m"},
		"complete":         {[]int{1, 61}, Passed, "all was well for 1m"},
		"a late start":     {[]int{-1, 50, 100}, Running, "all is well, and must stay so for 1m"},
		"a relapse restarts it": {
			[]int{1, -59, 60, 119}, Running, "all is well, and must stay so for 1m, after 1 relapse",
		},
		"complete after a relapse": {[]int{1, -59, 60, 120}, Passed, "all was well for 1m, after 1 relapse"},
		"a relapse at its end":     {[]int{1, -61}, Running, "broken"},
		"timed out": {
			[]int{1, -2, 280, 300}, Failed, "all has been well for only 20s of 1m, after 1 relapse",
		},
		"never healthy": {[]int{-1, -300}, Failed, "broken"},
	} {
		m := start()
		for _, second := range c.observations {
			if second > 0 {
				observe(m, second, healthy())
			} else {
				observe(m, -second, unhealthy())
			}
		}
		assert.Equal(t, c.state, m.State, name)
		assert.Equal(t, c.reason, m.Gates[0].Reason, name)
	}
}

func TestTimeWithoutAWorkerRestartsTheWindowAndKeepsTheDeadline(t *testing.T) {
	m := start()
	observe(m, 1, healthy())
	encoded, err := json.Marshal(m)
	require.NoError(t, err)

	var restored StateMachine
	require.NoError(t, json.Unmarshal(encoded, &restored))
	restored.RecordObservation(Observation{Unchanged: true, Duration: seconds(1)}, at(200))
	assert.Equal(t, Running, restored.State)
	assert.Equal(t, at(200), restored.Gates[0].HealthySince)
	assert.Equal(t, at(300), restored.Gates[0].Deadline)
}

func TestAPauseMovesTheDeadlineAndRestartsTheWindow(t *testing.T) {
	m := start()
	observe(m, 1, healthy())
	m.Pause(at(10))
	m.Pause(at(20))
	m.SetTimeLeft(at(500))
	assert.Equal(t, seconds(290), *m.Gates[0].TimeLeft)

	m.Resume(at(1010))
	observe(m, 1011, healthy())
	assert.Equal(t, Running, m.State)
	assert.Equal(t, at(1300), m.Gates[0].Deadline)
}

func TestAWatchEndsWhenADecisionFallsDue(t *testing.T) {
	watchFrom := func(m *StateMachine, second int) time.Duration {
		return time.Duration(m.NextWatch(at(second)).Duration).Round(time.Second)
	}
	m := start()
	assert.Empty(t, m.NextWatch(at(0)).LastFingerprint, "the first check is immediate")
	observe(m, 1, healthy())
	assert.Equal(t, ReportInterval, watchFrom(m, 1))
	assert.Equal(t, 11*time.Second, watchFrom(m, 50), "the end of the window")
	observe(m, 280, unhealthy())
	assert.Equal(t, 20*time.Second, watchFrom(m, 280), "the deadline")
	assert.Zero(t, watchFrom(m, 400))

	m = start(withHealing)
	observe(m, 1, unhealthy(), deletePod("a"))
	assert.Equal(t, 5*time.Second, watchFrom(m, 1), "the next poll, when there is no cooldown")
	m.RecordHeal(WorkloadsGate, deletePod("a"), HealResult{Outcome: HealDone}, at(1))
	assert.Equal(t, 15*time.Second, watchFrom(m, 31), "the end of the cooldown")
}

func TestHealingIsBounded(t *testing.T) {
	a, b := deletePod("a"), deletePod("b")
	m := start(withHealing)
	observe(m, 1, unhealthy(), a, b)
	assert.Equal(t, []HealProposal{a, b}, m.DueHeals(at(1)))

	m.RecordHeal(WorkloadsGate, a, HealResult{Outcome: HealNotNeeded}, at(1))
	m.RecordHeal(WorkloadsGate, b, HealResult{Outcome: HealBlocked, Detail: "budget"}, at(1))
	m.RecordHeal(WorkloadsGate, b, HealResult{Outcome: HealBlocked, Detail: "budget"}, at(1))
	assert.Len(t, m.Heals, 1, "only the blocked heal is recorded, and only once")
	assert.Empty(t, m.DueHeals(at(45)))
	assert.NotEmpty(t, m.DueHeals(at(46)))

	m.RecordHeal(WorkloadsGate, a, HealResult{Outcome: HealFailed, Detail: "forbidden"}, at(46))
	assert.True(t, m.MayHeal(), "a blocked heal does not count towards the limit")
	m.RecordHeal(WorkloadsGate, a, HealResult{Outcome: HealDone}, at(46))
	assert.Empty(t, m.DueHeals(at(200)))
	assert.Equal(t, Running, m.State)
	assert.Equal(t, []string{
		"could not delete n/pod/b (stuck): budget",
		"could not delete n/pod/a (stuck): forbidden",
		"there is more to heal, but the cap of 2 heals is reached; fix the cause, or raise heal.max_actions",
	}, m.Warnings)
}

func TestOnlyAWaitingGateIsHealed(t *testing.T) {
	for name, c := range map[string]struct {
		second         int
		result         CheckResult
		noHeal, dryRun bool
		wantHeals      int
	}{
		"waiting":     {second: 1, result: unhealthy(), wantHeals: 1},
		"passed":      {second: 1, result: healthy()},
		"timed out":   {second: 300, result: unhealthy()},
		"healing off": {second: 1, result: unhealthy(), noHeal: true},
		"a dry run":   {second: 1, result: unhealthy(), dryRun: true},
	} {
		m := start(withHealing)
		m.DryRun = c.dryRun
		if c.noHeal {
			m.HealLimits = nil
		}
		observe(m, c.second, c.result, deletePod("a"))
		assert.Len(t, m.DueHeals(at(300)), c.wantHeals, name)
	}
}

func TestADryRunChecksEveryGateOnce(t *testing.T) {
	m := start(withHealing)
	m.DryRun = true
	observe(m, 1, unhealthy(), deletePod("a"), deletePod("b"), deletePod("c"))
	observe(m, 2, healthy())

	assert.Equal(t, []State{Failed, Passed}, stepStates(m))
	assert.Equal(t, "not converged: workloads", m.Error)
	require.Len(t, m.Heals, 2)
	assert.Equal(t, HealPlanned, m.Heals[1].Outcome)
}

func TestStabilityNeedsEveryEarlierGate(t *testing.T) {
	warning := healthy()
	warning.Warnings = []string{"old"}
	for name, c := range map[string]struct {
		flux, crashLoops, want CheckResult
	}{
		"all healthy": {healthy(), warning, CheckResult{Healthy: true, Reason: "all is well", Warnings: []string{"old"}}},
		"both unhealthy": {unhealthy(), unhealthy(), CheckResult{
			Reason:   "flux: broken; broken",
			Problems: []string{"flux: broken", "broken"},
		}},
		"one unknown": {UnknownResult("no API"), healthy(), CheckResult{
			Unknown:  true,
			Reason:   "flux: no API",
			Problems: []string{"flux: no API"},
		}},
	} {
		assert.Equal(t, c.want, StabilityResult([]GateResult{{FluxGate, c.flux}}, c.crashLoops), name)
	}
}

func TestAReportStaysSmall(t *testing.T) {
	result := NewCheckResult("", slices.Repeat([]string{strings.Repeat("<", 1000)}, 20_000))
	for i := range 20_000 {
		result.Warnings = append(result.Warnings, fmt.Sprint(i, strings.Repeat("x", 1000)))
	}
	m := start()
	observe(m, 1, result)

	encoded, err := json.Marshal(m)
	require.NoError(t, err)
	assert.Less(t, len(encoded), 1<<20)
	assert.Contains(t, m.Gates[0].Reason, "and 19997 more")
}
