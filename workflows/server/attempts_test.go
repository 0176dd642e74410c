package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// loseHostDuringDB makes the host start the script of db, and answer no more.
func loseHostDuringDB(h *harness) {
	h.failures["install db"] = cutConnection()
	h.failures["attach to db"] = outage()
}

func TestTheNextRunOfTheWorkflowAttachesToARunningScript(t *testing.T) {
	h := newServer(t, withTwoTasks, loseHostDuringDB)
	h.at(timeout-time.Minute, h.continueAsNew)
	h.run(h.apply())
	assert.Equal(t, ledger.Running, h.state.Entry("db").State)
	assert.Empty(t, h.reports)

	clear(h.failures)
	h.runOn()

	h.assertCalls("connect", "install db", "attach to db", "install app")
	require.Len(t, h.attempts, 2)
	assert.Equal(t, "db/1-n1", h.attempts[0].ID)
	assert.Equal(t, "app/1-n1", h.attempts[1].ID)
	assert.Equal(t, 1, h.state.Entry("db").Attempts)
	require.Len(t, h.reports, 1)
	assert.Equal(t, &cluster.Totals{Servers: 1, Completed: 2}, h.lastReport().Totals)
}

func TestAnAttemptIsUnknownAfterTheConnectTimeout(t *testing.T) {
	h := newServer(t, withTwoTasks, loseHostDuringDB)
	h.tasks[0].Retries = 2
	h.run(h.apply())

	assert.Equal(t, ledger.Unknown, h.state.Entry("db").State)
	assert.Equal(t, 1, h.state.Entry("db").Attempts, "an attempt with an unknown outcome is never retried")
	assert.Equal(t, ledger.Blocked, h.state.Entry("app").State)
	assert.Len(t, h.reports, 1)
}

func TestTheNextJobReadsTheOutcomeOfAnUnknownAttempt(t *testing.T) {
	h := newServer(t, withTwoTasks, loseHostDuringDB)
	h.run(h.apply())

	clear(h.failures)
	h.run(h.apply())

	h.assertCalls("connect", "attach to db", "install app")
	h.assertSucceeded()
}

func TestOutagesDoNotAddUp(t *testing.T) {
	h := newServer(t)
	h.script = func(protocol.Attempt) (ledger.Outcome, error) {
		// Forty tries take some six minutes, and there are three such outages.
		tries := len(h.attempts)
		switch {
		case tries > 120:
			return ledger.Outcome{Kind: ledger.Exited}, nil
		case tries%40 == 1:
			return ledger.Outcome{}, cutConnection()
		default:
			return ledger.Outcome{}, outage()
		}
	}
	h.run(h.apply())

	assert.Equal(t, ledger.Completed, h.state.Entry("app").State)
}

func TestTheRateLimitUsesUpNoTimeout(t *testing.T) {
	h := newServer(t)
	h.failures["install app"] = failure.Detailed(failure.RateLimited, "slow down", failure.Hint{RetryAfter: time.Hour})
	h.at(5*time.Hour+time.Minute, h.continueAsNew)
	h.run(h.apply())

	assert.Equal(t, ledger.Running, h.state.Entry("app").State)
	assert.Contains(t, h.state.Job.WaitingFor, "slow down")
}

func TestRetriesBackOffAndSurviveContinuingAsNew(t *testing.T) {
	h := newServer(t)
	h.tasks[0].Policy = dag.Policy{Retries: 2, RetryDelay: text.Duration(time.Minute)}
	h.failures["install app"] = scriptFailure()
	h.at(170*time.Second, h.continueAsNew)
	h.run(h.apply())
	assert.Equal(t, 2, h.state.Entry("app").Attempts, "at once, after one minute, and next after three")

	h.runOn()
	assert.Equal(t, 3, h.state.Entry("app").Attempts)
	assert.Len(t, h.reports, 1)
}

func TestOnErrorDecidesWhetherIndependentTasksRun(t *testing.T) {
	tests := map[dag.OnError][]string{
		dag.Continue: {"install other"},
		dag.Stop:     nil,
	}
	for onError, wantAfter := range tests {
		t.Run(string(onError), func(t *testing.T) {
			h := newServer(t, withTwoTasks)
			h.tasks = append(h.tasks, newTask("other"))
			h.tasks[0].OnError = onError
			h.failures["install db"] = scriptFailure()
			h.run(h.apply())

			assert.Equal(t, wantAfter, h.callsAfter("install db"))
			assert.Equal(t, ledger.Blocked, h.state.Entry("app").State)
			h.assertFailed("db failed")
		})
	}
}

func TestATaskThatItsHostHasMarkedIsJudgedByTheMarker(t *testing.T) {
	tests := map[string]struct {
		marker     digest.Digest
		wantUpdate bool
	}{
		"the same version":   {marker: "v1"},
		"another version":    {marker: "v0", wantUpdate: true},
		"a half-made change": {marker: ledger.IncompleteContent, wantUpdate: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h := newServer(t, withTwoTasks)
			h.script = func(attempt protocol.Attempt) (ledger.Outcome, error) {
				obeysMarker := attempt.ChecksMarker && !attempt.Repeat
				if attempt.Task == "db" && attempt.Op == op.Install && obeysMarker {
					return ledger.Outcome{Kind: ledger.AlreadyInstalled, MarkerContent: test.marker}, nil
				}
				return ledger.Outcome{Kind: ledger.Exited}, nil
			}
			h.run(h.apply())

			var scripts []string
			for _, attempt := range h.attempts {
				scripts = append(scripts, describeAttempt(attempt))
			}
			if test.wantUpdate {
				assert.Equal(t, []string{"install db", "update db", "install app"}, scripts)
			} else {
				assert.Equal(t, []string{"install db", "install app"}, scripts)
			}
			assert.Equal(t, digest.Digest("v1"), h.state.Entry("db").MarkerContent())
			h.assertSucceeded()
		})
	}
}

func TestABatchedTaskThatHasSucceededNeedsNoActivityOfItsOwn(t *testing.T) {
	h := newServer(t, withTwoTasks)
	h.script = func(protocol.Attempt) (ledger.Outcome, error) {
		return ledger.Outcome{Kind: ledger.Exited, BatchResults: []ledger.BatchedResult{{Task: "app"}}}, nil
	}
	h.run(h.apply())

	h.assertCalls("connect", "install db")
	assert.Equal(t, &cluster.Totals{Servers: 1, Completed: 2}, h.lastReport().Totals)
}

func TestALostAttemptIsNotRetriedAndNeitherIsItsBatch(t *testing.T) {
	h := newServer(t, withTwoTasks)
	h.tasks[0].Retries = 3
	h.tasks[1].Retries = 3
	h.script = func(attempt protocol.Attempt) (ledger.Outcome, error) {
		outcome := ledger.Outcome{Kind: ledger.FolderLost}
		if len(attempt.Batch) > 0 {
			outcome.BatchResults = []ledger.BatchedResult{{Open: true}}
		}
		return outcome, nil
	}
	h.run(h.apply())

	assert.Equal(t, []string{"connect", "install db", "attach to app"}, h.calls)
	assert.True(t, h.state.Entry("db").IsUnverified())
	assert.True(t, h.state.Entry("app").IsUnverified())
	assert.Equal(t, 1, h.lastReport().Totals.FailedServers)
}

func TestATaskWithInputsIsUpdatedOnlyIfTheyHaveChanged(t *testing.T) {
	h := installedServer(t, func(h *harness) {
		h.tasks[0].HasInputs = true
		h.inputs = "first"
	})
	h.run(h.apply())
	h.assertCalls("connect", "hash inputs")

	h.inputs = "second"
	h.run(h.apply())
	h.assertCalls(
		"connect", "hash inputs", "request slot", "deregister", "hash inputs", "update app", "check health", "register",
	)
}

func TestATaskInAnUnknownStateIsProbedAndRunsAgainOnlyByName(t *testing.T) {
	tests := map[string]struct {
		probe       ledger.Readiness
		rerun       []string
		wantInstall bool
		wantState   ledger.State
	}{
		"the probe passes":              {probe: ledger.Ready, wantState: ledger.Completed},
		"the probe passes with --rerun": {probe: ledger.Ready, rerun: []string{"app"}, wantState: ledger.Completed},
		"the probe fails":               {probe: ledger.NotReady, wantState: ledger.Unknown},
		"the probe fails with --rerun": {
			probe: ledger.NotReady, rerun: []string{"app"}, wantInstall: true, wantState: ledger.Completed,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t)
			h.state.Find("app").State = ledger.Unknown
			h.probe = test.probe
			assignment := h.apply()
			assignment.Changes.Rerun = test.rerun
			h.run(assignment)

			assert.Contains(t, h.calls, "probe")
			assert.Equal(t, test.wantInstall, len(h.attempts) > 0)
			assert.Equal(t, test.wantState, h.state.Entry("app").State)
		})
	}
}

func TestARollbackIsNotRetriedAndStopsTheRollout(t *testing.T) {
	h := installedServer(t)
	h.tasks[0].Retries = 3
	h.script = func(protocol.Attempt) (ledger.Outcome, error) {
		outcome := ledger.Outcome{Kind: ledger.Exited, ExitCode: 1, Rollback: ledger.RolledBack}
		return ledger.Outcome{}, failure.Detailed(failure.ScriptFailed, "", outcome)
	}
	h.run(h.update())

	assert.Len(t, h.attempts, 1)
	assert.NotEmpty(t, h.lastReport().StopsRollout)
}
