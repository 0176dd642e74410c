package run_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// newRollout returns an apply that changes two servers, one at a time.
func newRollout(t *testing.T) *fixture {
	f := newFixture(t, cluster.Apply)
	f.setServers(inService(2, dag.Limit{Count: 1})...)
	return f
}

func TestAPauseHoldsTheNextBatchUntilTheResume(t *testing.T) {
	asUpdateAndAsSignal(t, func(t *testing.T, send sender) {
		f := newRollout(t)
		f.at(time.Minute, func() { send(f, protocol.PauseUpdate, byGrace()) })
		f.at(2*serverWorkTime, func() {
			progress := f.progress()
			assert.Equal(t, cluster.Paused, progress.State)
			assert.Equal(t, protocol.Control{Seq: 1, Paused: true, By: "grace"}, progress.Control)
			send(f, protocol.ResumeUpdate, byGrace())
		})

		assert.Equal(t, cluster.Succeeded, f.run().State)
		assert.Equal(t, []string{"batch 1 [0]", "send pause", "send resume", "batch 2 [1]"}, f.labels("batch", "send"))
		assert.Equal(t, protocol.Control{Seq: 2, Resumes: 1, By: "grace"}, f.progress().Control)
	})
}

func TestAPauseHoldsTheRunBeforeItsNextChange(t *testing.T) {
	tests := map[string]struct {
		pauseAt  time.Duration
		prepare  func(*fixture)
		wantHeld string
	}{
		"the state mark": {
			prepare:  func(*fixture) {},
			wantHeld: "write mark",
		},
		"the manifests": {
			pauseAt:  time.Minute,
			prepare:  func(f *fixture) { f.plan.DeploysManifests = true },
			wantHeld: "label nodes",
		},
		"the publication": {
			pauseAt:  time.Minute,
			prepare:  func(f *fixture) { f.scope.Publishes = true },
			wantHeld: "publisher switch",
		},
		"the scale-down": {
			pauseAt:  time.Minute,
			prepare:  func(f *fixture) { f.addDroppedServer(fakeServer{}) },
			wantHeld: "assign destroy",
		},
		"the removals": {
			pauseAt:  time.Minute,
			prepare:  func(f *fixture) { f.plan.RemovalSteps = 1 },
			wantHeld: "step 0",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, cluster.Apply)
			test.prepare(f)
			f.at(test.pauseAt, func() { f.env.SignalWorkflow(protocol.PauseSignal, nil) })
			f.at(2*serverWorkTime, func() {
				assert.Empty(t, f.labels(test.wantHeld))
				f.env.SignalWorkflow(protocol.ResumeSignal, nil)
			})

			assert.Equal(t, cluster.Succeeded, f.run().State)
			assert.Len(t, f.labels(test.wantHeld), 1)
		})
	}
}

func TestACancelWaitsForTheServersAndStartsNothingMore(t *testing.T) {
	assertCancelled := func(t *testing.T, f *fixture, wantError string) {
		t.Helper()
		withEverything(f)

		result := f.run()

		assert.True(t, temporal.IsCanceledError(f.env.GetWorkflowError()))
		assert.Equal(t, cluster.Cancelled, result.State)
		assert.Equal(t, wantError, result.Error)
		assert.Equal(t, 2, result.Totals.Servers, "both servers have reported")

		want := []string{"batch 1 [0]", "send cancel", "publisher release", "release"}
		// The control is sent twice, since the server that is stopped in its slot also stops the rollout.
		calls := slices.Compact(f.labels())
		assert.Equal(t, want, calls[len(calls)-len(want):])
	}

	asUpdateAndAsSignal(t, func(t *testing.T, send sender) {
		f := newRollout(t)
		f.at(time.Minute, func() { send(f, protocol.CancelUpdate, byGrace()) })
		assertCancelled(t, f, "cancelled by grace")
	})
	t.Run("Temporal's cancel request", func(t *testing.T) {
		f := newRollout(t)
		f.at(time.Minute, f.env.CancelWorkflow)
		assertCancelled(t, f, "cancelled by a Temporal client")
	})
}

func TestACancelEndsAPause(t *testing.T) {
	asUpdateAndAsSignal(t, func(t *testing.T, send sender) {
		f := newFixture(t, cluster.Apply)
		f.plan.RemovalSteps = 1
		f.at(time.Minute, func() { send(f, protocol.PauseUpdate, byGrace()) })
		f.at(2*serverWorkTime, func() { send(f, protocol.CancelUpdate, byGrace()) })

		assert.Equal(t, cluster.Cancelled, f.run().State)
		assert.Empty(t, f.labels("step"))
	})
}

// The apply in this test has no work left after its servers. A cancel that stops a later phase does cancel the run.
func TestACancelThatStopsNothingLeavesTheRunASuccess(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.servers[0].isSilent = true
	f.at(time.Minute, func() { f.update(protocol.CancelUpdate, byGrace()) })
	f.at(2*time.Minute, func() { f.finishServer(0, false) })

	assert.Equal(t, cluster.Succeeded, f.run().State)
}

func TestAnUpdateIsAnsweredOnceTheServersHaveBeenSentTheCommand(t *testing.T) {
	tests := map[string]struct {
		wantCall    string
		wantState   cluster.RunState
		wantControl protocol.Control
	}{
		protocol.PauseUpdate:  {"send pause", cluster.Paused, protocol.Control{Seq: 1, Paused: true, By: "grace"}},
		protocol.ResumeUpdate: {"send resume", cluster.Running, protocol.Control{Seq: 1, Resumes: 1, By: "grace"}},
		protocol.CancelUpdate: {"send cancel", cluster.Running, protocol.Control{Seq: 1, Cancelled: true, By: "grace"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, cluster.Apply)
			var a *answer
			f.servers[0].isSilent = true
			f.at(time.Minute, func() { a = f.update(name, byGrace()) })
			f.at(2*time.Minute, func() {
				// A later phase would wait for as long as the run is paused.
				f.env.SignalWorkflow(protocol.ResumeSignal, nil)
				f.finishServer(0, false)
			})

			f.run()

			require.NoError(t, a.err)
			assert.Contains(t, a.callsBefore, test.wantCall)
			want := protocol.CommandResult{
				Run:     7,
				State:   test.wantState,
				Phase:   protocol.PhaseServers,
				Control: test.wantControl,
			}
			assert.Equal(t, want, a.result)
		})
	}
}

func TestAnUpdateIsAnsweredAtOnceWhileTheRunWorksAlone(t *testing.T) {
	tests := map[string]func(*fixture){
		"on manifests": func(f *fixture) {
			f.plan.DeploysManifests = true
			summary := protocol.DeploySummary{Objects: 1, RetryTimeout: text.Duration(time.Hour)}
			stubAs(f, "prepare deploy", protocol.PrepareDeploy, summary)
			f.errors["label nodes"] = failure.NotReady.Errorf("not yet")
		},
		"on publication": func(f *fixture) {
			f.scope.Publishes = true
			response := protocol.PublisherResponse{Report: publish.Report{Starting: true}}
			stubAs(f, "publisher", protocol.CallPublisher, response)
		},
	}
	for name, prepare := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, cluster.Apply)
			f.setServers()
			prepare(f)
			var pause, resume *answer
			f.at(time.Minute, func() { pause = f.update(protocol.PauseUpdate, byGrace()) })
			f.at(2*time.Minute, func() {
				assert.Equal(t, protocol.PhaseConvergence, pause.result.Phase)
				resume = f.update(protocol.ResumeUpdate, byGrace())
			})
			f.at(3*time.Minute, func() {
				assert.Equal(t, 2, resume.result.Control.Seq)
				f.env.CancelWorkflow()
			})

			assert.Equal(t, cluster.Cancelled, f.run().State)
			assert.Empty(t, f.labels("send"))
		})
	}
}

// A command that only steers a run serves no queue for changes, so nothing may be there to run the review.
func TestAnUpdateIsAnsweredWhileAReviewWaitsForAWorker(t *testing.T) {
	f := newRollout(t)
	f.scope.GuardsRollout = true
	f.env.OnActivity(protocol.ReviewRollout.Name(), mock.Anything, mock.Anything).
		After(time.Hour).Return(rollout.Review{}, nil)
	var cancel *answer
	f.at(time.Minute, func() { cancel = f.update(protocol.CancelUpdate, byGrace()) })
	f.at(2*time.Minute, func() { assert.Contains(t, cancel.callsBefore, "send cancel") })

	assert.Equal(t, cluster.Cancelled, f.run().State)
}

func TestCommandsReachTheGates(t *testing.T) {
	asUpdateAndAsSignal(t, func(t *testing.T, send sender) {
		f := newFixture(t, cluster.Converge)
		f.gates = &fakeGates{duration: time.Hour}
		f.at(time.Minute, func() { send(f, protocol.PauseUpdate, byGrace()) })
		f.at(2*time.Minute, func() { send(f, protocol.CancelUpdate, byGrace()) })

		assert.Equal(t, cluster.Cancelled, f.run().State)
		want := []protocol.Control{{Seq: 1, Paused: true, By: "grace"}, {Seq: 2, Cancelled: true, By: "grace"}}
		assert.Equal(t, want, f.gates.controls)
	})
}

func TestAPauseReachesTheServersWhileTheGatesBetweenBatchesAreAwaited(t *testing.T) {
	f := newRollout(t)
	f.servers[0].disruptsNode = true
	f.gates = &fakeGates{duration: time.Hour}
	var pause *answer
	f.at(serverWorkTime+time.Minute, func() { pause = f.update(protocol.PauseUpdate, byGrace()) })
	f.at(serverWorkTime+2*time.Minute, func() {
		assert.Equal(t, protocol.PhaseConvergence, pause.result.Phase)
		assert.Contains(t, pause.callsBefore, "send pause")
		assert.Len(t, f.gates.controls, 1)
		f.update(protocol.ResumeUpdate, byGrace())
	})

	assert.Equal(t, cluster.Succeeded, f.run().State)
}

// The run shows the phase convergence meanwhile, but its indexes are still those of the roster.
func TestACommandDuringTheGatesOfAScaleDownIsSentAsPartOfADestroy(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.setServers()
	f.addDroppedServer(fakeServer{limit: dag.Limit{Count: 1}, disruptsNode: true})
	f.addDroppedServer(fakeServer{limit: dag.Limit{Count: 1}})
	f.at(time.Minute, func() { f.gates = &fakeGates{duration: time.Hour} })

	var operations []cluster.Operation
	f.at(serverWorkTime+time.Minute, func() {
		wftest.Stub(f.env, protocol.NotifyServers, func(broadcast protocol.Broadcast) (protocol.None, error) {
			operations = append(operations, broadcast.Run.Operation)
			return protocol.None{}, nil
		})
		f.update(protocol.CancelUpdate, byGrace())
	})
	f.at(serverWorkTime+2*time.Minute, func() { f.finishServer(1, true) })

	f.run()

	require.NotEmpty(t, operations)
	assert.NotContains(t, operations, cluster.Apply)
}

func TestOnlyAnotherCancelIsAcceptedAfterACancel(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.servers[0].isSilent = true
	answers := map[string]*answer{}
	f.at(time.Minute, func() { f.update(protocol.CancelUpdate, byGrace()) })
	f.at(2*time.Minute, func() {
		late := protocol.Command{RequestedBy: "linus"}
		for _, name := range []string{"pause", "resume", "cancel", "approve"} {
			f.env.SignalWorkflow(name, late)
			answers[name] = f.update(name, late)
		}
	})
	f.at(3*time.Minute, func() { f.finishServer(0, true) })

	assert.Equal(t, "cancelled by grace", f.run().Error)
	assert.Equal(t, []string{"send cancel"}, f.labels("send"))
	for _, name := range []string{protocol.PauseUpdate, protocol.ResumeUpdate, protocol.ApproveUpdate} {
		assert.Equal(t, failure.Permanent, failure.KindOf(answers[name].err), name)
		assert.ErrorContains(t, answers[name].err, "run 7 has been cancelled by grace", name)
	}
	require.NoError(t, answers[protocol.CancelUpdate].err)
	assert.Equal(t, "grace", answers[protocol.CancelUpdate].result.Control.By)
}

func TestEveryCommandIsRefusedOnceTheOutcomeIsDecided(t *testing.T) {
	f := newFixture(t, cluster.CorrectLedger)
	f.input.Correction.State = "completed"
	f.env.OnActivity(protocol.RecordChange.Name(), mock.Anything, mock.Anything).
		After(time.Hour).Return(protocol.None{}, nil)
	answers := map[string]*answer{}
	f.at(2*serverWorkTime, func() {
		for _, name := range []string{"pause", "resume", "cancel", "approve"} {
			f.env.SignalWorkflow(name, byGrace())
			answers[name] = f.update(name, byGrace())
		}
	})

	assert.Equal(t, cluster.Succeeded, f.run().State)
	assert.Zero(t, f.progress().Control)
	for name, a := range answers {
		assert.Equal(t, failure.RunEnded, failure.KindOf(a.err), name)
	}
}

func TestASignalWithAnUnreadablePayloadIsDropped(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.at(time.Minute, func() { f.env.SignalWorkflow(protocol.CancelSignal, "not a command") })

	assert.Equal(t, cluster.Succeeded, f.run().State)
	assert.Zero(t, f.progress().Control)
}
