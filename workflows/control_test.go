package workflows

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/converge"
	"github.com/slipway/slipway/internal/enrollment"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

func applyInPhase(phase protocol.Phase) protocol.RunInput {
	return protocol.RunInput{
		Request: protocol.Request{Cluster: "c", Operation: cluster.Apply, Plan: "p"},
		Progress: &protocol.RunProgress{
			RunResult: protocol.RunResult{Run: cluster.Run{Nonce: "n", Operation: cluster.Apply, State: cluster.Running}},
			Phase:     phase,
		},
	}
}

func statusOfWorkflow[T any](t *testing.T, env *testsuite.TestWorkflowEnvironment) (state T) {
	t.Helper()
	answer, err := env.QueryWorkflow(protocol.StatusQuery)
	require.NoError(t, err)
	require.NoError(t, answer.Get(&state))
	return state
}

func TestCommandsCountAsPassedOnWhileARunWorksAlone(t *testing.T) {
	for name, prepare := range map[string]func(*protocol.RunProgress){
		"manifests":  func(p *protocol.RunProgress) { p.Outline.Delivers = true },
		"publishing": func(p *protocol.RunProgress) { p.Publishes = true },
	} {
		t.Run(name, func(t *testing.T) {
			env, input, over := newEnvironment(), applyInPhase(protocol.Converging), false
			prepare(input.Progress)
			stub(env, protocol.RecordChange, func(protocol.ClusterChange) (protocol.None, error) { return protocol.None{}, nil })
			stub(env, protocol.PrepareDelivery, func(protocol.DeliveryRef) (protocol.DeliveryOutline, error) {
				return protocol.DeliveryOutline{Objects: 1, Patience: text.Duration(time.Hour)}, nil
			})
			stub(env, protocol.CompareNodeLabels, func(protocol.LabelComparison) (protocol.ComparedLabels, error) {
				return protocol.ComparedLabels{}, protocol.NotReady.Errorf("not yet")
			})
			stub(env, protocol.AskPublisher, func(protocol.Errand) (done protocol.ErrandDone, _ error) {
				done.Report.Starting = !over
				return done, nil
			})
			heard := 0
			for i, signal := range []string{protocol.PauseSignal, protocol.ResumeSignal} {
				at := time.Duration(i+1) * 10 * time.Second
				env.RegisterDelayedCallback(func() { env.SignalWorkflow(signal, protocol.Command{}) }, at)
				env.RegisterDelayedCallback(func() {
					progress := statusOfWorkflow[protocol.RunInput](t, env).Progress
					assert.Equal(t, protocol.Converging, progress.Phase)
					assert.True(t, progress.ControlPassedOn(), signal)
					heard = progress.Control.Seq
				}, at+time.Second)
			}
			env.RegisterDelayedCallback(func() {
				over = true
				env.CancelWorkflow()
			}, 30*time.Second)
			env.ExecuteWorkflow(protocol.RunWorkflow, input)
			assert.Equal(t, 2, heard)
		})
	}
}

func TestCommandsAreNotPassedOnUntilServersAndGatesHaveThem(t *testing.T) {
	gates := func(state converge.State) *converge.Report { return &converge.Report{State: state} }
	for _, c := range []struct {
		phase    protocol.Phase
		gates    *converge.Report
		passedOn bool
	}{
		{phase: protocol.Working},
		{phase: protocol.Shrinking},
		{phase: protocol.Converging, gates: gates(converge.Running)},
		{phase: protocol.Converging, gates: gates(converge.Passed), passedOn: true},
		{phase: protocol.Provisioning, passedOn: true},
		{phase: protocol.Restoring, passedOn: true},
		{phase: protocol.Clearing, passedOn: true},
	} {
		progress := protocol.RunProgress{Phase: c.phase, Control: protocol.Control{Seq: 1}}
		progress.Convergence = c.gates
		assert.Equal(t, c.passedOn, progress.ControlPassedOn(), c.phase)
		progress.ControlSent = 1
		assert.True(t, progress.ControlPassedOn(), c.phase)
	}
}

func TestAPauseReachesNewServersWhileTheGatesAreAwaited(t *testing.T) {
	env, input := newEnvironment(), applyInPhase(protocol.Converging)
	input.Progress.ServerCount, input.Progress.Assigned = 1, 1
	var told []protocol.Control
	stub(env, protocol.TellServers, func(news protocol.Broadcast) (protocol.None, error) {
		told = append(told, news.Control)
		return protocol.None{}, nil
	})
	env.OnWorkflow(protocol.ConvergeWorkflow, mock.Anything, mock.Anything).
		Return(func(ctx workflow.Context, _ protocol.ConvergeInput) (converge.Report, error) {
			return converge.Report{State: converge.Passed}, workflow.Sleep(ctx, time.Hour)
		})
	env.RegisterDelayedCallback(func() { env.SignalWorkflow(protocol.PauseSignal, protocol.Command{}) }, time.Minute)
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		r := &run{request: input.Request, RunProgress: *input.Progress}
		err := r.listen(ctx, ctx)
		r.superviseConvergence(ctx, protocol.ConvergeInput{})
		return err
	})
	require.NoError(t, env.GetWorkflowError())
	require.Len(t, told, 1)
	assert.True(t, told[0].Paused)
}

func TestTemporalsCancelRequestSurvivesContinuingAsNew(t *testing.T) {
	env, input := newEnvironment(), applyInPhase(protocol.Working)
	input.Progress.ServerCount, input.Progress.Assigned = 1, 1
	env.SetContinueAsNewSuggested(true)
	// The request comes in the very workflow task that continues as new.
	env.ExecuteWorkflow(func(ctx workflow.Context) (protocol.RunResult, error) {
		ctx, cancel := workflow.WithCancel(ctx)
		cancel()
		return runWorkflow(ctx, input)
	})
	assert.True(t, handedOver[protocol.RunInput](t, env).Progress.Control.Cancelled)
}

func TestAFleetThatContinuesAsNewAsksForTheSameRun(t *testing.T) {
	since := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	env := newEnvironment()
	var asked []enrollment.Register
	stub(env, protocol.RunEnrolled, func(string) (protocol.None, error) { return protocol.None{}, nil })
	env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) {
		asked = append(asked, statusOfWorkflow[enrollment.Register](t, env))
	})
	env.RegisterDelayedCallback(func() {
		env.SetContinueAsNewSuggested(true)
		env.SignalWorkflow("wake", nil)
	}, time.Hour)
	env.ExecuteWorkflow(protocol.FleetWorkflow, enrollment.Register{Running: []string{"a"}, RunningSince: since, Due: []string{"b"}})

	require.Len(t, asked, 2)
	assert.Equal(t, []string{"a"}, asked[0].Running, "b came too late for the run that is under way")
	assert.True(t, asked[0].RunningSince.Equal(since))
	assert.Equal(t, []string{"b"}, asked[1].Running)
	assert.True(t, asked[1].RunningSince.After(since))
	assert.Zero(t, handedOver[enrollment.Register](t, env).RunningSince)
}
