package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wftest"
	"github.com/slipway/slipway/workflows/run"
)

// continuation returns the next execution of a run, with the same servers. Those that were at work finish in it.
func (f *fixture) continuation(input protocol.RunInput) *fixture {
	next := newFixture(f.t, input.Operation)
	next.input = input
	next.servers = f.servers
	next.gates = f.gates
	for i, server := range f.servers {
		isAtWork := server.run.Nonce != "" && !server.isDone && !server.awaitsSlot && !server.isSilent
		if isAtWork {
			next.env.RegisterDelayedCallback(func() { next.finishServer(i, server.fails) }, time.Minute)
		}
	}
	return next
}

func TestARunMakesTheSameCallsIfItContinuesAsNewWheneverItCan(t *testing.T) {
	for _, operation := range []cluster.Operation{cluster.Apply, cluster.Restore} {
		t.Run(string(operation), func(t *testing.T) {
			prepare := func(f *fixture) {
				withEverything(f)
				f.setServers()
				f.plan.RemoveServers = nil
			}
			uninterrupted := newFixture(t, operation)
			prepare(uninterrupted)
			uninterrupted.run()

			var calls []string
			executions := 0
			for input := uninterrupted.input; ; {
				f := newFixture(t, operation)
				prepare(f)
				f.suggestContinuingAsNewAfterAnyActivity()
				f.env.ExecuteWorkflow(protocol.RunWorkflow, input)
				calls = append(calls, f.labels()...)
				executions++

				if !workflow.IsContinueAsNewError(f.env.GetWorkflowError()) {
					require.NoError(t, f.env.GetWorkflowError())
					break
				}
				input = wftest.ContinuedAsNew[protocol.RunInput](t, f.env)
			}

			assert.Equal(t, uninterrupted.labels(), calls)
			assert.Greater(t, executions, 5)
		})
	}
}

func TestARolloutGoesOnWithItsNextBatchAfterContinuingAsNew(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.setServers(inService(3, dag.Limit{Count: 1})...)
	f.servers[0].disruptsNode = true
	f.gates = &fakeGates{}

	next := f.continuation(f.runUntilItContinuesAsNew(time.Minute))
	result := next.run()

	assert.Equal(t, []string{"batch 1 [0]"}, f.labels("batch"))
	assert.Equal(t, []string{"gates", "batch 2 [1]", "batch 3 [2]", "gates", "release"}, next.labels())
	assert.Equal(t, cluster.Totals{Servers: 3}, result.Totals)
}

func TestAScaleDownIsNotStartedAgainAfterContinuingAsNew(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.addDroppedServer(fakeServer{})

	next := f.continuation(f.runUntilItContinuesAsNew(serverWorkTime + time.Minute))
	next.run()

	assert.Equal(t, protocol.PhaseScaleDown, next.input.Progress.Phase)
	assert.Equal(t, []string{"release"}, next.labels())
	assert.Equal(t, setOf(1), next.end.Removed)
}

func TestAPauseSurvivesContinuingAsNew(t *testing.T) {
	f := newRollout(t)
	f.at(time.Minute, func() { f.update(protocol.PauseUpdate, byGrace()) })

	next := f.continuation(f.runUntilItContinuesAsNew(2 * time.Minute))
	next.at(serverWorkTime, func() { next.update(protocol.ResumeUpdate, byGrace()) })
	next.run()

	assert.Equal(t, []string{"send resume", "batch 2 [1]"}, next.labels("send", "batch"))
}

func TestACancelSurvivesContinuingAsNew(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.servers[0].isSilent = true
	f.plan.RemovalSteps = 1
	f.at(time.Minute, func() { f.update(protocol.CancelUpdate, byGrace()) })

	next := f.continuation(f.runUntilItContinuesAsNew(2 * time.Minute))
	next.at(time.Minute, func() { next.finishServer(0, false) })

	assert.Equal(t, "cancelled by grace", next.run().Error)
	assert.Equal(t, []string{"release"}, next.labels())
}

func TestARunAnswersAnUpdateBeforeItContinuesAsNew(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	var pause *answer
	f.at(time.Minute, func() {
		pause = f.update(protocol.PauseUpdate, byGrace())
		f.suggestContinuingAsNewAfterAnyActivity()
	})

	f.env.ExecuteWorkflow(protocol.RunWorkflow, f.input)

	assert.True(t, wftest.ContinuedAsNew[protocol.RunInput](t, f.env).Progress.Control.Paused)
	assert.Equal(t, cluster.Paused, pause.result.State)
}

func TestTemporalsCancelRequestSurvivesContinuingAsNew(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.input.Progress = &protocol.RunProgress{Phase: protocol.PhaseServers, Scope: f.scope}
	f.env.SetContinueAsNewSuggested(true)

	// The request comes in the very workflow task that continues as new.
	wftest.StubWorkflow(f.env, protocol.RunWorkflow,
		func(ctx workflow.Context, input protocol.RunInput) (protocol.RunResult, error) {
			ctx, cancel := workflow.WithCancel(ctx)
			cancel()
			return run.Workflow(ctx, input)
		})
	f.env.ExecuteWorkflow(protocol.RunWorkflow, f.input)

	assert.True(t, wftest.ContinuedAsNew[protocol.RunInput](t, f.env).Progress.Control.Cancelled)
}

func TestAssignmentsAndBarrierCountsSurviveContinuingAsNew(t *testing.T) {
	const serverCount, lostServer = 250, 249
	var assigned [][2]int
	var sent dag.BarrierResults

	// prepare has the servers from first to last report to the barrier. All but the lost one finish.
	prepare := func(f *fixture, first, last int) {
		wftest.Stub(f.env, protocol.AssignServers, func(r protocol.AssignRequest) ([]protocol.ServerReport, error) {
			assigned = append(assigned, [2]int{r.From, r.To})
			return nil, nil
		})
		wftest.Stub(f.env, protocol.NotifyServers, func(broadcast protocol.Broadcast) (protocol.None, error) {
			sent = append(sent, broadcast.BarrierResults...)
			return protocol.None{}, nil
		})
		f.at(time.Minute, func() {
			nonce := f.progress().Nonce
			for i := first; i <= last; i++ {
				barriers := []protocol.BarrierReport{{Status: dag.Completed}}
				report := protocol.ServerReport{Nonce: nonce, Server: i, BarrierReports: barriers}
				if i != lostServer {
					report.Totals = &cluster.Totals{Servers: 1}
				}
				f.env.SignalWorkflow(protocol.ReportSignal, report)
			}
		})
	}

	f := newFixture(t, cluster.Apply)
	f.setServers(make([]fakeServer, serverCount)...)
	f.scope.Tallies = []dag.BarrierCounter{{Task: "db", Need: serverCount, Total: serverCount}}
	prepare(f, 0, 149)

	// Fifty reports come a second time.
	next := f.continuation(f.runUntilItContinuesAsNew(2 * time.Minute))
	prepare(next, 100, lostServer)
	wftest.Stub(next.env, protocol.FindLostServers, func(r protocol.ServerRange) ([]protocol.ServerReport, error) {
		if r.Finished.Len() < lostServer {
			return nil, nil
		}
		totals := &cluster.Totals{Servers: 1, FailedServers: 1}
		return []protocol.ServerReport{{Nonce: r.Run.Nonce, Server: lostServer, Totals: totals}}, nil
	})
	result := next.run()

	assert.Equal(t, [][2]int{{0, 100}, {100, 200}, {200, 250}}, assigned)
	assert.Equal(t, dag.BarrierResults{{Open: true}}, sent)
	assert.Equal(t, "1 of 250 servers failed", result.Error)
}
