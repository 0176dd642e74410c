package workflows

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

// These tests are for what takes too long on a real server: days of time, or thousands of events.

func newEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	// A busy machine must not look like a test that hangs, or like a deadlock.
	env.SetTestTimeout(5 * time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: 5 * time.Minute})
	env.SetCurrentHistoryLength(100)
	Register(env)
	return env
}

func stub[In, Out any](env *testsuite.TestWorkflowEnvironment, name protocol.Activity[In, Out], do func(In) (Out, error)) {
	env.RegisterActivityWithOptions(func(_ context.Context, input In) (Out, error) { return do(input) }, activity.RegisterOptions{Name: string(name)})
}

func handedOver[T any](t *testing.T, env *testsuite.TestWorkflowEnvironment) (next T) {
	t.Helper()
	continued, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	require.True(t, ok, "%v", env.GetWorkflowError())
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &next))
	return next
}

// serverFor runs a Server workflow for a while, has it continue as new, and returns its state and what it reported.
func serverFor(t *testing.T, duration time.Duration, state protocol.ServerState, script func(protocol.Attempt) (ledger.Outcome, error)) (protocol.ServerState, []protocol.Report) {
	t.Helper()
	env := newEnvironment()
	stub(env, protocol.ReachHost, func(contact protocol.Contact) (protocol.Reached, error) {
		return protocol.Reached{UID: contact.UID}, nil
	})
	stub(env, protocol.RunScript, script)
	var reports []protocol.Report
	env.OnSignalExternalWorkflow(mock.Anything, mock.Anything, mock.Anything, mock.Anything, mock.Anything).Return(func(_, _, _, _ string, report any) error {
		reports = append(reports, report.(protocol.Report))
		return nil
	})
	env.RegisterDelayedCallback(func() {
		env.SignalWorkflow(protocol.AssignSignal, protocol.Assignment{
			Run:  protocol.RunRef{Owner: ownership.Owner{UID: "u"}, WorkflowID: "run", Number: 1, Nonce: "n", Operation: cluster.Apply, Plan: "p"},
			Host: &plan.Host{Name: "a", Address: "a", ParallelTasks: 1, SSH: plan.SSH{ConnectTimeout: text.Duration(10 * time.Minute)}},
			Steps: []dag.Step{
				{Task: "first", Work: dag.Work{Operation: op.Install}, Policy: dag.Policy{Retries: 2, RetryDelay: text.Duration(time.Minute)}},
				{Task: "second", Work: dag.Work{Operation: op.Install}, After: []int{0}},
			},
		})
	}, 0)
	env.RegisterDelayedCallback(func() {
		env.SetContinueAsNewSuggested(true)
		env.SignalWorkflow(protocol.NewsSignal, protocol.News{})
	}, duration)
	env.ExecuteWorkflow(protocol.ServerWorkflow, state)
	return handedOver[protocol.ServerState](t, env), reports
}

// unreachable is a host that takes the script, and is never heard from again.
func unreachable(attempt protocol.Attempt) (ledger.Outcome, error) {
	return ledger.Outcome{}, protocol.Detailed(protocol.Unreachable, "down", protocol.Hint{SeenOnHost: attempt.Mode == protocol.StartAttempt})
}

func TestHandOverInMidAttemptAttachesToIt(t *testing.T) {
	state, reports := serverFor(t, 9*time.Minute, protocol.ServerState{}, unreachable)
	assert.Equal(t, ledger.Running, state.Entry("first").State)
	assert.Empty(t, reports)

	var attempts []string
	state, reports = serverFor(t, time.Hour, state, func(attempt protocol.Attempt) (ledger.Outcome, error) {
		attempts = append(attempts, string(attempt.Mode)+" "+attempt.ID)
		return ledger.Outcome{Kind: ledger.Exited}, nil
	})
	assert.Equal(t, []string{"follow first/1-n", "start second/1-n"}, attempts)
	assert.Equal(t, 1, state.Entry("first").Attempts)
	require.Len(t, reports, 1)
	assert.Equal(t, &cluster.Totals{Servers: 1, Completed: 2}, reports[0].Totals)
}

func TestAnAttemptIsUnknownAfterTheConnectTimeout(t *testing.T) {
	state, reports := serverFor(t, 11*time.Minute, protocol.ServerState{}, unreachable)
	assert.Equal(t, ledger.Unknown, state.Entry("first").State)
	assert.Equal(t, 1, state.Entry("first").Attempts, "unknown is never retried")
	assert.Equal(t, ledger.Blocked, state.Entry("second").State)
	require.Len(t, reports, 1)
}

func TestOutagesDoNotAddUp(t *testing.T) {
	tries := 0
	state, _ := serverFor(t, time.Hour, protocol.ServerState{}, func(protocol.Attempt) (ledger.Outcome, error) {
		// Three outages of some six minutes each.
		if tries++; tries > 120 {
			return ledger.Outcome{Kind: ledger.Exited}, nil
		}
		return ledger.Outcome{}, protocol.Detailed(protocol.Unreachable, "down", protocol.Hint{SeenOnHost: tries%40 == 1})
	})
	assert.Equal(t, ledger.Completed, state.Entry("first").State)
}

func TestTheRateLimitUsesUpNoTimeout(t *testing.T) {
	state, _ := serverFor(t, 5*time.Hour, protocol.ServerState{}, func(protocol.Attempt) (ledger.Outcome, error) {
		return ledger.Outcome{}, protocol.Detailed(protocol.RateLimited, "slow down", protocol.Hint{RetryAfter: time.Hour})
	})
	assert.Equal(t, ledger.Running, state.Entry("first").State)
	assert.Contains(t, state.Job.WaitingFor, "slow down")
}

func TestRetriesBackOffAndSurviveAHandOver(t *testing.T) {
	failing := func(protocol.Attempt) (ledger.Outcome, error) {
		return ledger.Outcome{}, protocol.Detailed(protocol.ScriptFailed, "", ledger.Outcome{Kind: ledger.Exited, ExitCode: 1})
	}
	state, _ := serverFor(t, 170*time.Second, protocol.ServerState{}, failing)
	assert.Equal(t, 2, state.Entry("first").Attempts, "at once, after one minute, and next after three")
	state, reports := serverFor(t, time.Hour, state, failing)
	assert.Equal(t, 3, state.Entry("first").Attempts)
	require.Len(t, reports, 1)
}

func TestRunHandsOverWithItsTallies(t *testing.T) {
	input := protocol.RunInput{Request: protocol.Request{Cluster: "c", Operation: cluster.Apply, Plan: "p"}, Progress: &protocol.RunProgress{
		RunResult: protocol.RunResult{Run: cluster.Run{Nonce: "n", Operation: cluster.Apply}}, Phase: protocol.Working,
		Scope: protocol.Scope{ServerCount: 250, Tallies: []dag.Tally{{Task: "t", Need: 250, Of: 250}}},
	}}
	var assigned [][2]int
	var told dag.Verdicts
	runWith := func(from, to int, handOver bool) *testsuite.TestWorkflowEnvironment {
		env := newEnvironment()
		stub(env, protocol.AssignServers, func(d protocol.Dispatch) ([]protocol.Report, error) {
			assigned = append(assigned, [2]int{d.From, d.To})
			return nil, nil
		})
		stub(env, protocol.TellServers, func(b protocol.Broadcast) (protocol.None, error) {
			told = append(told, b.Verdicts...)
			return protocol.None{}, nil
		})
		stub(env, protocol.RecordChange, func(protocol.ClusterChange) (protocol.None, error) { return protocol.None{}, nil })
		// The last server's workflow is found terminated.
		stub(env, protocol.FindLostServers, func(protocol.Audience) ([]protocol.Report, error) {
			return []protocol.Report{{Nonce: "n", Server: 249, Name: "lost", Totals: &cluster.Totals{Servers: 1, FailedServers: 1}}}, nil
		})
		env.RegisterDelayedCallback(func() {
			for i := from; i < to; i++ {
				report := protocol.Report{Nonce: "n", Server: i, Feeds: []protocol.Feed{{Status: dag.Completed}}}
				if i < 249 {
					report.Totals = &cluster.Totals{Servers: 1}
				}
				env.SignalWorkflow(protocol.ReportSignal, report)
			}
		}, time.Second)
		env.RegisterDelayedCallback(func() {
			env.SetContinueAsNewSuggested(handOver)
			env.SignalWorkflow(protocol.ReportSignal, protocol.Report{Nonce: "another run's"})
		}, 2*time.Second)
		env.ExecuteWorkflow(protocol.RunWorkflow, input)
		return env
	}
	input = handedOver[protocol.RunInput](t, runWith(0, 150, true))
	result := protocol.DetailOf[protocol.RunResult](runWith(100, 250, false).GetWorkflowError())
	assert.Equal(t, [][2]int{{0, 100}, {100, 200}, {200, 250}}, assigned)
	assert.Equal(t, dag.Verdicts{{Open: true}}, told)
	assert.Equal(t, "1 of 250 servers failed", result.Error)
}

func TestBlobStaysWhileItIsInUse(t *testing.T) {
	env := newEnvironment()
	began, asked := env.Now(), 0
	stub(env, protocol.IsBlobInUse, func(protocol.BlobRef) (bool, error) {
		asked++
		return asked < 3, nil
	})
	env.RegisterDelayedCallback(func() { env.SignalWorkflow(protocol.KeepSignal, nil) }, blobLease/2)
	env.ExecuteWorkflow(protocol.BlobWorkflow, protocol.Chunk{})
	require.NoError(t, env.GetWorkflowError())
	assert.Equal(t, blobLease/2+3*blobLease, env.Now().Sub(began).Round(time.Hour))
}
