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

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

func seconds(n int) text.Duration { return text.Duration(time.Duration(n) * time.Second) }

// settings have a stability gate with a window of 60s. Every gate gets 300s.
func settings(change func(*desired.Kubernetes, desired.Timing)) StateMachine {
	timing := desired.Timing{Timeout: seconds(300), PollInterval: seconds(5)}
	k := &desired.Kubernetes{NodeLabelTiming: timing, Gates: desired.Gates{Stability: desired.StabilityGate{Timing: timing, Window: seconds(60)}}}
	change(k, timing)
	m := New(k)
	m.CurrentStep(at(0))
	return m
}

func stabilityAlone(*desired.Kubernetes, desired.Timing) {}

func healing(k *desired.Kubernetes, timing desired.Timing) {
	k.Gates.Workloads = &desired.ObjectsGate{Timing: timing}
	k.Heal = &desired.Heal{HealLimits: desired.HealLimits{Cooldown: seconds(45), MaxActions: 2}}
}

// see ends a watch that began when the last one ended.
func (m *StateMachine) see(second int, holds bool, remedies ...HealProposal) {
	verdict := NewCheckResult("fine", nil)
	if !holds {
		verdict = NewCheckResult("", []string{"broken"})
	}
	m.RecordObservation(Observation{CheckResult: verdict, Proposals: remedies, Duration: text.Duration(at(second).Sub(m.LastObservedAt))}, at(second))
}

func (m *StateMachine) states() string {
	var states []string
	for _, gate := range m.Steps() {
		states = append(states, string(gate.Name)+" "+string(gate.State))
	}
	return strings.Join(states, ", ")
}

func deletion(pod string) HealProposal {
	return HealProposal{Action: DeletePod, Target: desired.Object{Namespace: "n", Kind: desired.Pod, Name: pod}, UID: pod, Reason: "stuck"}
}

func TestGatesGoInOrderEachOnItsOwnClock(t *testing.T) {
	m := settings(func(k *desired.Kubernetes, timing desired.Timing) {
		k.Gates.Workloads, k.Gates.Flux = &desired.ObjectsGate{Timing: timing}, &desired.ObjectsGate{Timing: timing}
		k.Gates.Endpoints, k.Gates.Services, k.Gates.Ingress = &desired.EndpointsGate{Timing: timing}, &desired.ServicesGate{Timing: timing}, &desired.IngressGate{Timing: timing}
	})
	m.see(299, false)
	assert.Equal(t, "ingress running, services pending, endpoints pending, flux pending, workloads pending, stability pending", m.states())
	m.see(300, true)
	assert.Equal(t, at(600), m.CurrentStep(at(300)).Deadline)
	m.SetTimeLeft(at(400))
	assert.Equal(t, seconds(200), *m.Gates[1].TimeLeft)
	m.RecordObservation(Observation{CheckResult: UnknownResult("no API")}, at(600))
	assert.Equal(t, "ingress passed, services failed, endpoints pending, flux pending, workloads pending, stability pending", m.states())
	assert.Equal(t, "the services gate did not pass within 5m: no API", m.Error)
	assert.Nil(t, m.CurrentStep(at(601)))
}

func TestTheWindow(t *testing.T) {
	// A look is a second, and negative if something is wrong then.
	for name, c := range map[string]struct {
		looks  []int
		state  State
		reason string
	}{
		"not yet full":          {[]int{1, 60}, Running, "all is well, and must stay so for 1m"},
		"full":                  {[]int{1, 61}, Passed, "all was well for 1m"},
		"a late start":          {[]int{-1, 50, 100}, Running, "all is well, and must stay so for 1m"},
		"a relapse restarts it": {[]int{1, -59, 60, 119}, Running, "all is well, and must stay so for 1m, after 1 relapse"},
		"full after a relapse":  {[]int{1, -59, 60, 120}, Passed, "all was well for 1m, after 1 relapse"},
		"a relapse at its end":  {[]int{1, -61}, Running, "broken"},
		"out of time":           {[]int{1, -2, 280, 300}, Failed, "all has been well for only 20s of 1m, after 1 relapse"},
		"never well":            {[]int{-1, -300}, Failed, "broken"},
	} {
		m := settings(stabilityAlone)
		for _, look := range c.looks {
			m.see(max(look, -look), look > 0)
		}
		assert.Equal(t, c.state, m.State, name)
		assert.Equal(t, c.reason, m.Gates[0].Reason, name)
	}
}

func TestTimeWithNoWorkerFillsNoWindowAndMovesNoDeadline(t *testing.T) {
	m := settings(stabilityAlone)
	m.see(1, true)
	encoded, err := json.Marshal(m)
	require.NoError(t, err)
	var next StateMachine
	require.NoError(t, json.Unmarshal(encoded, &next))
	next.RecordObservation(Observation{Unchanged: true, Duration: seconds(1)}, at(200))
	assert.Equal(t, Running, next.State)
	assert.Equal(t, []time.Time{at(200), at(300)}, []time.Time{next.Gates[0].HealthySince, next.Gates[0].Deadline})
}

func TestAPauseStopsTheClock(t *testing.T) {
	m := settings(stabilityAlone)
	m.see(1, true)
	m.Pause(at(10))
	m.Pause(at(20))
	m.SetTimeLeft(at(500))
	assert.Equal(t, seconds(290), *m.Gates[0].TimeLeft)
	m.Resume(at(1010))
	m.see(1011, true)
	assert.Equal(t, Running, m.State, "the window starts again")
	assert.Equal(t, at(1300), m.Gates[0].Deadline)
}

func TestAWatchEndsWhenSomethingFallsDue(t *testing.T) {
	lasts := func(m StateMachine, now int) time.Duration {
		return time.Duration(m.NextWatch(at(now)).Duration).Round(time.Second)
	}
	m := settings(stabilityAlone)
	assert.Empty(t, m.NextWatch(at(0)).LastFingerprint, "the first look is at once")
	m.see(1, true)
	assert.Equal(t, ReportInterval, lasts(m, 1))
	assert.Equal(t, 11*time.Second, lasts(m, 50), "the window")
	m.see(280, false)
	assert.Equal(t, 20*time.Second, lasts(m, 280), "the deadline")
	assert.Zero(t, lasts(m, 400))

	m = settings(healing)
	m.see(1, false, deletion("a"))
	m.RecordHeal(WorkloadsGate, deletion("a"), HealResult{Outcome: HealDone}, at(1))
	assert.Equal(t, 15*time.Second, lasts(m, 31), "the cooldown")
}

func TestHealingIsBounded(t *testing.T) {
	m, a, b := settings(healing), deletion("a"), deletion("b")
	m.see(1, false, a, b)
	assert.Equal(t, []HealProposal{a, b}, m.DueHeals(at(1)))
	m.RecordHeal(WorkloadsGate, a, HealResult{Outcome: HealNotNeeded}, at(1))
	m.RecordHeal(WorkloadsGate, b, HealResult{Outcome: HealBlocked, Detail: "budget"}, at(1))
	m.RecordHeal(WorkloadsGate, b, HealResult{Outcome: HealBlocked, Detail: "budget"}, at(1))
	assert.Len(t, m.Heals, 1, "a needless heal is none, and a blocked one is recorded once")
	assert.Empty(t, m.DueHeals(at(45)))
	assert.NotEmpty(t, m.DueHeals(at(46)))

	m.RecordHeal(WorkloadsGate, a, HealResult{Outcome: HealFailed, Detail: "forbidden"}, at(46))
	assert.True(t, m.MayHeal(), "a blocked heal uses up nothing")
	m.RecordHeal(WorkloadsGate, a, HealResult{Outcome: HealDone}, at(46))
	assert.Empty(t, m.DueHeals(at(200)))
	assert.Equal(t, Running, m.State)
	assert.Equal(t, []string{
		"could not delete n/pod/b (stuck): budget", "could not delete n/pod/a (stuck): forbidden",
		"there is more to heal, but the cap of 2 heals is reached; mend the cause, or raise heal.max_actions",
	}, m.Warnings)
}

func TestOnlyAWaitingGateIsHealed(t *testing.T) {
	for name, prepare := range map[string]func(*StateMachine){
		"passed":      func(m *StateMachine) { m.see(1, true, deletion("a")) },
		"out of time": func(m *StateMachine) { m.see(300, false, deletion("a")) },
		"off":         func(m *StateMachine) { m.HealLimits = nil; m.see(1, false, deletion("a")) },
		"a dry run":   func(m *StateMachine) { m.DryRun = true; m.see(1, false, deletion("a")) },
	} {
		m := settings(healing)
		prepare(&m)
		assert.Empty(t, m.DueHeals(at(300)), name)
	}
}

func TestADryRunLooksOnceAtEveryGate(t *testing.T) {
	m := settings(healing)
	m.DryRun = true
	m.see(1, false, deletion("a"), deletion("b"), deletion("c"))
	m.see(2, true)
	assert.Equal(t, "workloads failed, stability passed", m.states())
	assert.Equal(t, "not converged: workloads", m.Error)
	require.Len(t, m.Heals, 2)
	assert.Equal(t, HealPlanned, m.Heals[1].Outcome)
}

func TestCompareLabels(t *testing.T) {
	drift := CompareLabels([]desired.Node{
		{Names: []string{"a", "shop-a"}, Labels: map[string]string{"z": "new", "same": "1", "empty": "", "blanked": ""}},
		{Names: []string{"b"}, Labels: map[string]string{"k": "v"}},
		{Names: []string{"c"}, Required: true},
	}, map[string]map[string]string{"shop-a": {"z": "old", "same": "1", "blanked": "x", "other": "kept"}})
	assert.Equal(t, LabelDrift{Count: 3, AbsentOptional: []string{"b"}, AbsentRequired: []string{"c"}, Changes: []LabelChange{
		{Node: "shop-a", Key: "blanked", Previous: new("x")}, {Node: "shop-a", Key: "empty"}, {Node: "shop-a", Key: "z", Value: "new", Previous: new("old")},
	}}, drift)
}

func TestLabelsComeFirst(t *testing.T) {
	for want, c := range map[string]struct {
		drift  LabelDrift
		second int
	}{
		"passed: nothing to change": {LabelDrift{AbsentOptional: []string{"a"}}, 1},
		"passed: set 1 label":       {LabelDrift{Count: 1, Changes: []LabelChange{{Node: "a"}}}, 1},
		"running: no API":           {LabelDrift{Unknown: "no API"}, 299},
		"failed: no API":            {LabelDrift{Unknown: "no API"}, 300},
		"failed: the cluster lacks the required nodes a, b;": {LabelDrift{AbsentRequired: []string{"a", "b"}}, 1},
	} {
		m := settings(func(k *desired.Kubernetes, _ desired.Timing) { k.Nodes = []desired.Node{{}} })
		m.RecordLabels(c.drift, at(c.second))
		assert.Contains(t, fmt.Sprintf("%s: %s", m.Labels.State, m.Labels.Reason), want)
		assert.Equal(t, m.Labels.State == Failed, m.Ended(), want)
		assert.Len(t, m.Warnings, len(c.drift.AbsentOptional), want)
	}
}

func TestAReportStaysSmall(t *testing.T) {
	m := settings(stabilityAlone)
	verdict := NewCheckResult("", slices.Repeat([]string{strings.Repeat("<", 1000)}, 20_000))
	for i := range 20_000 {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprint(i, strings.Repeat("x", 1000)))
	}
	m.RecordObservation(Observation{CheckResult: verdict}, at(1))
	encoded, err := json.Marshal(m)
	require.NoError(t, err)
	assert.Less(t, len(encoded), 1<<20)
	assert.Contains(t, m.Gates[0].Reason, "and 19997 more")
}
