package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// changesInUse returns the jobs that change a server that is in use, and so need a rollout slot.
func changesInUse() map[string]func(*harness) protocol.Assignment {
	return map[string]func(*harness) protocol.Assignment{
		"update":  (*harness).update,
		"replace": (*harness).replace,
		"resize":  (*harness).resize,
		"reboot":  (*harness).reboot,
	}
}

func TestNothingChangesUntilTheSlotIsGranted(t *testing.T) {
	for name, job := range changesInUse() {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t, atHetzner)
			h.withholdsSlots = true
			h.at(time.Hour, func() {
				assert.Equal(t, "a rollout slot", h.status().Job.WaitingFor)
				assert.Empty(t, h.callsAfter("request slot"))
				h.grantSlot()
			})
			h.run(job(h))

			h.assertSucceeded()
			assert.Zero(t, h.state.UnverifiedRun)
		})
	}
}

func TestAServerThatWaitsForASlotIsLeftAsItIs(t *testing.T) {
	endings := map[string]func(*harness){
		"run stops rollout": (*harness).stopRollout,
		"run cancels":       (*harness).cancel,
	}
	for name, job := range changesInUse() {
		for ending, end := range endings {
			t.Run(name+", "+ending, func(t *testing.T) {
				h := installedServer(t, atHetzner)
				h.withholdsSlots = true
				h.at(time.Hour, func() { end(h) })
				h.run(job(h))

				assert.Equal(t, []string{ending}, h.callsAfter("request slot"))
				assert.Equal(t, 1, h.lastReport().Totals.FailedServers)
				assert.Zero(t, h.state.UnverifiedRun)
			})
		}
	}
}

func TestAPausedServerDoesNotUseItsSlot(t *testing.T) {
	for name, job := range changesInUse() {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t, atHetzner)
			h.withholdsSlots = true
			h.at(time.Minute, h.pause)
			h.at(2*time.Minute, h.grantSlot)
			h.at(time.Hour, func() {
				assert.Empty(t, h.callsAfter("run grants slot"))
				h.resume()
			})
			h.run(job(h))

			h.assertSucceeded()
		})
	}
}

func TestARequestForASlotSurvivesContinuingAsNew(t *testing.T) {
	for name, job := range changesInUse() {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t, atHetzner)
			h.withholdsSlots = true
			h.at(time.Hour, h.continueAsNew)
			h.run(job(h))

			h.calls = nil
			h.at(time.Hour, h.grantSlot)
			h.runOn()

			assert.NotContains(t, h.calls, "request slot")
			h.assertSucceeded()
		})
	}
}

func TestAnUpdateFromAnotherRunIsIgnored(t *testing.T) {
	h := installedServer(t)
	h.withholdsSlots = true
	h.at(time.Minute, func() {
		cancel := protocol.Control{Seq: 9, Cancelled: true}
		h.signal(protocol.RunUpdateSignal, protocol.RunUpdate{Nonce: "another", Batch: 1, Control: cancel})
	})
	h.run(h.update())

	assert.Empty(t, h.callsAfter("request slot"))
	assert.False(t, h.state.Job.Done)
}

func TestAFirstInstallNeedsASlotOnlyIfItIsDisruptive(t *testing.T) {
	h := newServer(t, withTwoTasks)
	h.tasks[1].Disruptive = true
	h.run(h.apply())

	h.assertCalls("connect", "install db", "request slot", "deregister", "install app", "check health", "register")
}

func TestAServerJoinsTheRolloutWithTheStrictestLimitOfItsChanges(t *testing.T) {
	tests := map[string]struct {
		job       func(*harness) protocol.Assignment
		wantLimit dag.Limit
	}{
		"only the changed task counts for an update": {(*harness).update, dag.Limit{Count: 5}},
		"every task counts for a replacement":        {(*harness).replace, dag.Limit{Count: 2, Percent: 50}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t, atHetzner, withTwoTasks)
			h.tasks[0].Rollout = dag.Limit{Count: 2}
			h.tasks[1].Rollout = dag.Limit{Count: 5}
			assignment := test.job(h)
			assignment.Rollout = dag.Limit{Percent: 50}
			h.run(assignment)

			member := h.reports[0].RolloutMember
			require.NotNil(t, member)
			assert.Equal(t, test.wantLimit, member.Limit)
		})
	}
}

func TestAServerReturnsToServiceWhileItWaitsForOthers(t *testing.T) {
	const barrier = 7
	h := installedServer(t, withTwoTasks)
	h.tasks[0].Content = "v2"
	h.tasks[1].Awaits = []int{barrier}
	assignment := h.update()
	assignment.BarrierNames = map[int]string{barrier: "db on the other servers"}

	h.at(time.Hour, func() {
		assert.Equal(t, "db on the other servers", h.status().Job.WaitingFor)
		h.record("barrier opens")
		results := dag.BarrierResults{{Barrier: barrier, Open: true}}
		h.signal(protocol.RunUpdateSignal, protocol.RunUpdate{Nonce: h.nonce(), BarrierResults: results})
	})
	h.run(assignment)

	h.assertCalls(
		"connect", "request slot", "deregister", "update db", "check health", "register", "release slot",
		"barrier opens", "request slot", "deregister", "update app", "check health", "register",
	)
	h.assertSucceeded()
}

func TestAPauseLetsTheRunningTaskEndAndStartsNoOther(t *testing.T) {
	h := newServer(t, withTwoTasks)
	h.failures["install db"] = cutConnection()
	h.failures["attach to db"] = outage()
	h.at(time.Minute, h.pause)
	h.at(2*time.Minute, func() { clear(h.failures) })
	h.at(time.Hour, func() {
		status := h.status()
		assert.Equal(t, ledger.Completed, status.Entry("db").State)
		assert.Equal(t, "slipway resume (paused by ada)", status.Job.WaitingFor)
		h.resume()
	})
	h.run(h.apply())

	assert.Equal(t, []string{"attach to db", "run resumes", "install app"}, h.callsAfter("run pauses"))
	h.assertSucceeded()
}

func TestAPausedRunCreatesAndDestroysNothing(t *testing.T) {
	tests := map[string]func(*testing.T) (*harness, protocol.Assignment){
		"create": func(t *testing.T) (*harness, protocol.Assignment) {
			h := newServer(t, atHetzner)
			return h, h.apply()
		},
		"destroy": func(t *testing.T) (*harness, protocol.Assignment) {
			h := installedServer(t, atHetzner)
			return h, h.destroy()
		},
	}
	for name, prepare := range tests {
		t.Run(name, func(t *testing.T) {
			h, assignment := prepare(t)
			assignment.Control = protocol.Control{Seq: 1, Paused: true}
			h.at(time.Hour, h.resume)
			h.run(assignment)

			assert.Equal(t, "run resumes", h.calls[0])
			h.assertSucceeded()
		})
	}
}

func TestATaskThatPausesOnAnErrorKeepsTheSlotUntilItIsResumed(t *testing.T) {
	h := installedServer(t)
	h.tasks[0].OnError = dag.Pause
	h.failures["update app"] = scriptFailure()
	h.at(time.Hour, func() {
		assert.Equal(t, "slipway resume (app failed, and its on_error is pause)", h.status().Job.WaitingFor)
		clear(h.failures)
		h.resume()
	})
	h.run(h.update())

	h.assertCalls(
		"connect", "request slot", "deregister", "update app", "run resumes", "update app", "check health", "register",
	)
	h.assertSucceeded()
}

func TestAChangeThatLeavesTheServerUnhealthyIsRunAgain(t *testing.T) {
	h := installedServer(t)
	h.health = publish.Wait{Reason: "web to be healthy", Limit: time.Minute}
	h.run(h.update())

	assert.Equal(t, []string{"check health", "write markers"}, h.callsAfter("update app"))
	h.assertFailed("fix or revert the change")
	assert.Equal(t, h.runNumber, h.state.UnverifiedRun)

	h.health = publish.Wait{}
	h.run(h.apply())

	assert.Equal(t, []string{"check health", "register"}, h.callsAfter("update app"))
	assert.Zero(t, h.state.UnverifiedRun)
}

func TestAServerThatCannotBeDeregisteredIsNotChanged(t *testing.T) {
	for name, job := range changesInUse() {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t, atHetzner)
			h.failures["deregister"] = refusal()
			h.run(job(h))

			assert.Empty(t, h.callsAfter("deregister"))
			h.assertFailed("refused")
		})
	}
}
