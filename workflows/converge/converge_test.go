package converge_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

const (
	// Every watch takes this long on the workflow's clock, so the nth observation is made at n times this.
	watchTime   = 10 * time.Second
	gateTimeout = 2 * time.Minute
	window      = 30 * time.Second
	cooldown    = 25 * time.Second
)

// fixture runs a convergence with a workloads gate and the stability gate, against a scripted cluster.
type fixture struct {
	t     *testing.T
	env   *testsuite.TestWorkflowEnvironment
	start time.Time
	input protocol.ConvergeInput

	// health has a character for each observation: + is healthy, - unhealthy and ? unknown. The last one repeats.
	health string
	// proposals are those of an unhealthy observation.
	proposals  []converge.HealProposal
	healResult converge.HealResult
	healErr    error
	watchErr   error

	watches []converge.Watch
	// healTimes count from the start.
	healTimes []time.Duration
	events    []protocol.Event
}

func settings() *desired.Kubernetes {
	timing := desired.Timing{Timeout: text.Duration(gateTimeout), PollInterval: text.Duration(time.Second)}
	return &desired.Kubernetes{
		NodeLabelTiming: timing,
		Gates: desired.Gates{
			Workloads: &desired.ObjectsGate{Timing: timing},
			Stability: desired.StabilityGate{Timing: timing, Window: text.Duration(window)},
		},
		Heal: &desired.Heal{HealLimits: desired.HealLimits{Cooldown: text.Duration(cooldown), MaxActions: 2}},
	}
}

func newFixture(t *testing.T, health string) *fixture {
	t.Helper()
	f := &fixture{
		t:     t,
		env:   wftest.NewEnvironment(),
		start: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		input: protocol.ConvergeInput{
			KubeRef:      protocol.KubeRef{Cluster: "shop"},
			StateMachine: converge.New(settings()),
		},
		health:     health,
		healResult: converge.HealResult{Outcome: converge.HealDone},
	}
	f.env.SetStartTime(f.start)

	wftest.Stub(f.env, protocol.WatchGate, f.watchGate)
	wftest.Stub(f.env, protocol.Heal, f.heal)
	wftest.Stub(f.env, protocol.ListSinks, func(protocol.EventBatch) ([]string, error) { return nil, nil })
	return f
}

func (f *fixture) elapsed() time.Duration { return f.env.Now().Sub(f.start) }

func (f *fixture) watchGate(request protocol.WatchGateRequest) (converge.Observation, error) {
	symbol := f.health[min(len(f.watches), len(f.health)-1)]
	f.watches = append(f.watches, request.Watch)

	observation := converge.Observation{Duration: text.Duration(watchTime)}
	switch symbol {
	case '+':
		observation.CheckResult = converge.NewCheckResult("all rolled out", nil)
	case '-':
		observation.CheckResult = converge.NewCheckResult("", []string{"web is down"})
		observation.Proposals = f.proposals
	default:
		observation.CheckResult = converge.UnknownResult("the API is down")
	}
	if observation.Fingerprint() == request.LastFingerprint {
		observation = converge.Observation{Unchanged: true, Duration: observation.Duration}
	}
	return observation, f.watchErr
}

func (f *fixture) heal(protocol.HealRequest) (converge.HealResult, error) {
	f.healTimes = append(f.healTimes, f.elapsed())
	return f.healResult, f.healErr
}

func (f *fixture) sendControl(at time.Duration, control protocol.Control) {
	f.env.RegisterDelayedCallback(func() { f.env.SignalWorkflow(protocol.ControlSignal, control) }, at)
}

func (f *fixture) execute() {
	f.env.OnActivity(protocol.WatchGate.Name(), mock.Anything, mock.Anything).After(watchTime).Return(
		func(_ context.Context, request protocol.WatchGateRequest) (converge.Observation, error) {
			return f.watchGate(request)
		})
	f.env.SetOnChildWorkflowStartedListener(f.recordEvents)
	f.env.ExecuteWorkflow(protocol.ConvergeWorkflow, f.input)
}

func (f *fixture) recordEvents(_ *workflow.Info, _ workflow.Context, args converter.EncodedValues) {
	var batch protocol.EventBatch
	assert.NoError(f.t, args.Get(&batch))
	f.events = append(f.events, batch.Events...)
}

// run returns the report, which is the workflow's result only if the convergence has passed.
func (f *fixture) run() converge.Report {
	f.t.Helper()
	f.execute()

	err := f.env.GetWorkflowError()
	if err != nil {
		require.EqualValues(f.t, "NotConverged", failure.KindOf(err), err)
		report := failure.DetailOf[converge.Report](err)
		require.NotEqual(f.t, converge.Passed, report.State)
		assert.Equal(f.t, report.Error, failure.Message(err))
		return report
	}
	var report converge.Report
	require.NoError(f.t, f.env.GetWorkflowResult(&report))
	require.Equal(f.t, converge.Passed, report.State)
	return report
}

func (f *fixture) endOf(gate converge.Gate) time.Duration { return gate.EndedAt.Sub(f.start) }

func stuckPod() []converge.HealProposal {
	pod := desired.Object{Namespace: "shop", Kind: desired.Pod, Name: "web-1"}
	return []converge.HealProposal{{Action: converge.DeletePod, Target: pod, UID: "1", Reason: "it is in a crash loop"}}
}

func TestGates(t *testing.T) {
	for name, test := range map[string]struct {
		health       string
		wantWatches  int
		wantRelapses int
		wantError    string
	}{
		"a healthy cluster passes once the window is over": {health: "+", wantWatches: 5},
		"a gate waits until it is healthy":                 {health: "--+", wantWatches: 7},
		"a gate waits for the API":                         {health: "??+", wantWatches: 7},
		"a flap restarts the window":                       {health: "+++-+", wantWatches: 8, wantRelapses: 1},
		"an outage of the API restarts the window":         {health: "+++?+", wantWatches: 8, wantRelapses: 1},
		"a gate times out": {
			health: "-", wantWatches: 12, wantError: "the workloads gate did not pass within 2m: web is down",
		},
		"a cluster that keeps flapping times out": {
			health: "+++-++-++-+++", wantWatches: 13, wantRelapses: 3,
			wantError: "the stability gate did not pass within 2m: all has been well for only 20s of 30s, after 3 relapses",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.health)

			report := f.run()

			assert.Equal(t, test.wantError, report.Error)
			assert.Len(t, f.watches, test.wantWatches)
			assert.Equal(t, test.wantRelapses, report.Gates[1].Relapses)
			assert.Equal(t, report.State, wftest.Status[converge.Report](t, f.env).State)
		})
	}
}

func TestAPermanentFailureOfAWatchFailsTheGate(t *testing.T) {
	f := newFixture(t, "+")
	f.watchErr = failure.Permanent.Errorf("the kubeconfig cannot be used")

	report := f.run()

	assert.Equal(t, converge.Failed, report.State)
	assert.Equal(t, "the kubeconfig cannot be used", report.Gates[0].Reason)
	assert.Equal(t, converge.Pending, report.Gates[1].State)
}

func TestHeals(t *testing.T) {
	type outcomes = []converge.HealOutcome
	heartbeatTimeout := temporal.NewNonRetryableApplicationError("lost", "",
		temporal.NewTimeoutError(enums.TIMEOUT_TYPE_HEARTBEAT, nil))

	for name, test := range map[string]struct {
		health       string
		outcome      converge.HealOutcome
		err          error
		wantAttempts int
		wantRecorded outcomes
	}{
		"a healthy cluster is not healed": {health: "+"},
		"a heal lets the gate pass": {
			health: "-+", outcome: converge.HealDone, wantAttempts: 1, wantRecorded: outcomes{converge.HealDone},
		},
		"heals stop at the limit": {
			health: "-", outcome: converge.HealDone, wantAttempts: 2,
			wantRecorded: outcomes{converge.HealDone, converge.HealDone},
		},
		"a blocked heal is retried, and recorded once": {
			health: "-", outcome: converge.HealBlocked, wantAttempts: 4, wantRecorded: outcomes{converge.HealBlocked},
		},
		"a heal that is not needed is not recorded": {health: "-+", outcome: converge.HealNotNeeded, wantAttempts: 1},
		"a failed heal does not fail the gate": {
			health: "-+", err: failure.Permanent.Errorf("refused"), wantAttempts: 1,
			wantRecorded: outcomes{converge.HealFailed},
		},
		"a heal whose worker was lost is unknown": {
			health: "-+", err: heartbeatTimeout, wantAttempts: 1, wantRecorded: outcomes{converge.HealUnknown},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.health)
			f.proposals = stuckPod()
			f.healResult.Outcome = test.outcome
			f.healErr = test.err

			report := f.run()

			assert.Equal(t, test.health != "-", report.State == converge.Passed)
			assert.Len(t, f.healTimes, test.wantAttempts)
			for i := 1; i < len(f.healTimes); i++ {
				assert.GreaterOrEqual(t, f.healTimes[i]-f.healTimes[i-1], cooldown)
			}

			var recorded, emitted outcomes
			for _, heal := range report.Heals {
				recorded = append(recorded, heal.Outcome)
			}
			for _, event := range f.events {
				assert.Equal(t, "shop/pod/web-1", event.Target)
				emitted = append(emitted, converge.HealOutcome(event.State))
			}
			assert.Equal(t, test.wantRecorded, recorded)
			assert.Equal(t, test.wantRecorded, emitted)
		})
	}
}

func TestADryRunChecksEachGateOnceAndOnlyPlansHeals(t *testing.T) {
	f := newFixture(t, "-+")
	f.input.StateMachine.DryRun = true
	f.proposals = stuckPod()

	report := f.run()

	assert.Equal(t, "not converged: workloads", report.Error)
	assert.Len(t, f.watches, 2)
	assert.Empty(t, f.healTimes)
	require.Len(t, report.Heals, 1)
	assert.Equal(t, converge.HealPlanned, report.Heals[0].Outcome)
}

func TestTheLabelsStep(t *testing.T) {
	outage := converge.LabelDrift{Unknown: "the API is down"}
	repaired := converge.LabelDrift{Changes: []converge.LabelChange{{Node: "web", Key: "tier"}}, Count: 1, Repaired: true}

	for name, test := range map[string]struct {
		// The last of the results repeats.
		results    []converge.LabelDrift
		dryRun     bool
		wantReason string
		wantPassed bool
	}{
		"it waits for the API": {
			results: []converge.LabelDrift{outage, outage, repaired}, wantReason: "set 1 label", wantPassed: true,
		},
		"it times out": {results: []converge.LabelDrift{outage}, wantReason: "the API is down"},
		"a required node that is absent fails at once": {
			results:    []converge.LabelDrift{{AbsentRequired: []string{"web"}}, repaired},
			wantReason: "the cluster lacks the required node web",
		},
		"a dry run repairs nothing": {
			results: []converge.LabelDrift{repaired}, dryRun: true, wantReason: "would set 1 label", wantPassed: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "+")
			withNodes := settings()
			withNodes.Nodes = []desired.Node{{Names: []string{"web"}}}
			f.input.StateMachine = converge.New(withNodes)
			f.input.StateMachine.DryRun = test.dryRun

			attempts := 0
			repair := func(request protocol.NodeLabelsRequest) (protocol.NodeLabelsResult, error) {
				assert.Equal(t, !test.dryRun, request.Repair)
				attempts++
				return protocol.NodeLabelsResult{LabelDrift: test.results[min(attempts, len(test.results))-1]}, nil
			}
			wftest.Stub(f.env, protocol.RepairNodeLabels, repair)

			report := f.run()

			assert.Contains(t, report.Labels.Reason, test.wantReason)
			assert.Equal(t, test.wantPassed, report.State == converge.Passed)
			assert.Equal(t, test.wantPassed, len(f.watches) > 0, "the gates wait for the labels")
		})
	}
}

func TestCancel(t *testing.T) {
	const cancelAt = 25 * time.Second
	for name, test := range map[string]struct {
		arrange   func(*fixture)
		wantError string
	}{
		"the run's command": {
			func(f *fixture) { f.sendControl(cancelAt, protocol.Control{Seq: 1, Cancelled: true, By: "ada"}) },
			"cancelled by ada",
		},
		"the run's command during a pause": {
			func(f *fixture) {
				f.sendControl(time.Second, protocol.Control{Seq: 1, Paused: true})
				f.sendControl(cancelAt, protocol.Control{Seq: 2, Paused: true, Cancelled: true, By: "ada"})
			},
			"cancelled by ada",
		},
		"Temporal's cancel request": {
			func(f *fixture) { f.env.RegisterDelayedCallback(f.env.CancelWorkflow, cancelAt) },
			"cancelled by a Temporal client",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "-")
			test.arrange(f)

			report := f.run()

			assert.Equal(t, converge.Cancelled, report.State)
			assert.Equal(t, test.wantError, report.Error)
			assert.Equal(t, cancelAt, f.endOf(report.Gates[0]), "the watch is interrupted")
		})
	}
}

func TestAPauseDoesNotCountAgainstTheTimeout(t *testing.T) {
	const (
		pauseAt = 20*time.Second + time.Millisecond
		pause   = time.Hour
	)
	f := newFixture(t, "-")
	f.sendControl(pauseAt, protocol.Control{Seq: 2, Paused: true})
	f.sendControl(time.Minute, protocol.Control{Seq: 1}) // This one is out of date, and resumes nothing.
	f.sendControl(pauseAt+pause, protocol.Control{Seq: 3})
	f.env.RegisterDelayedCallback(func() {
		assert.False(t, wftest.Status[converge.Report](t, f.env).PausedAt.IsZero())
	}, pause/2)

	report := f.run()

	assert.Equal(t, converge.Failed, report.State)
	assert.Equal(t, gateTimeout+pause, report.Gates[0].Deadline.Sub(f.start))
	assert.Less(t, len(f.watches), 15, "nothing is watched during the pause")
}

func TestContinueAsNewKeepsTheDeadlineAndTheHealLimit(t *testing.T) {
	first := newFixture(t, "-")
	first.proposals = stuckPod()
	first.env.RegisterDelayedCallback(func() { first.env.SetContinueAsNewSuggested(true) }, 15*time.Second)
	first.execute()
	require.Len(t, first.healTimes, 1)

	second := newFixture(t, "-")
	second.proposals = stuckPod()
	second.input = wftest.ContinuedAsNew[protocol.ConvergeInput](t, first.env)
	second.env.SetStartTime(first.env.Now())
	report := second.run()

	assert.Equal(t, "shop", second.input.Cluster)
	assert.Equal(t, gateTimeout, second.endOf(report.Gates[0]))
	assert.Len(t, second.healTimes, 1)
	assert.Len(t, report.Heals, 2)
}

func TestACommandThatArrivesWithContinueAsNewIsNotLost(t *testing.T) {
	arrive := func(command func(*fixture)) *fixture {
		f := newFixture(t, "-")
		f.env.RegisterDelayedCallback(func() {
			f.env.SetContinueAsNewSuggested(true)
			command(f)
		}, 15*time.Second)
		return f
	}

	pause := protocol.Control{Seq: 1, Paused: true}
	paused := arrive(func(f *fixture) { f.env.SignalWorkflow(protocol.ControlSignal, pause) })
	paused.execute()
	next := wftest.ContinuedAsNew[protocol.ConvergeInput](t, paused.env)
	assert.Equal(t, pause, next.Control)
	assert.False(t, next.StateMachine.PausedAt.IsZero())

	cancelled := arrive(func(f *fixture) { f.env.CancelWorkflow() })
	assert.Equal(t, converge.Cancelled, cancelled.run().State)
}
