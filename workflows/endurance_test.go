package workflows

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/peer"
)

// A year of five-minute syncs, with a thousand applies spread over it.
const (
	syncsInAYear   = 365 * 24 * 12
	appliesInAYear = 1000
	// handOverEvery is about where Temporal suggests it: 4,096 events, at five for an update.
	handOverEvery = 800
)

func sizeOf[State any](t *testing.T, state State) int {
	t.Helper()
	encoded, err := json.Marshal(state)
	require.NoError(t, err)
	return len(encoded)
}

func TestAClusterLivesForAYear(t *testing.T) {
	peer.Slow(t)
	state := cluster.State{Owner: ownership.Owner{Cluster: "c", UID: "u"}}
	now, syncs, applies := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), 0, 0
	var sizes []int
	for syncs < syncsInAYear {
		env := newEnvironment()
		env.SetStartTime(now)
		accepted := &testsuite.TestUpdateCallback{OnReject: func(err error) { t.Error(err) }, OnComplete: func(_ any, err error) { assert.NoError(t, err) }}
		apply := func() {
			applies++
			run := cluster.Run{Number: applies, Nonce: strconv.Itoa(applies), Operation: cluster.Apply, State: cluster.Succeeded, StartedAt: env.Now()}
			env.UpdateWorkflow(protocol.AdmitUpdate, "admit "+run.Nonce, accepted, protocol.Admission{Run: run})
			run.EndedAt = env.Now()
			env.RegisterDelayedCallback(func() {
				applied := &cluster.Applied{Plan: digest.Of([]byte(run.Nonce)), Roster: []cluster.Member{{Name: "a"}}}
				env.UpdateWorkflow(protocol.RecordUpdate, "end "+run.Nonce, accepted, cluster.Change{Nonce: run.Nonce, Applied: applied, End: &cluster.End{Run: run}})
			}, time.Minute)
		}
		var tick func()
		tick = func() {
			syncs++
			report := cluster.SyncReport{Generation: applies, StartedAt: env.Now()}
			report.Find(cluster.Finding{Kind: cluster.ServerDrift, Subject: "a", Detail: "is off"})
			env.UpdateWorkflow(protocol.SyncedUpdate, strconv.Itoa(syncs), accepted, cluster.SyncResult{Basis: cluster.Basis{UID: "u", Generation: applies}, Report: report})
			if applies < syncs*appliesInAYear/syncsInAYear {
				env.RegisterDelayedCallback(apply, time.Minute)
			}
			if syncs%handOverEvery != 0 && syncs < syncsInAYear {
				env.RegisterDelayedCallback(tick, 5*time.Minute)
				return
			}
			env.RegisterDelayedCallback(func() {
				env.SetContinueAsNewSuggested(true)
				env.SignalWorkflow("nudge", nil)
			}, 3*time.Minute)
		}
		env.RegisterDelayedCallback(tick, 2*time.Minute)
		env.ExecuteWorkflow(protocol.ClusterWorkflow, state)
		state, now = handedOver[cluster.State](t, env), env.Now()
		sizes = append(sizes, sizeOf(t, state))
	}
	assert.Equal(t, 2031, now.Add(time.Hour).Year())
	assert.Equal(t, appliesInAYear, state.Generation)
	assert.Equal(t, appliesInAYear+1, state.NextNumber())
	assert.WithinDuration(t, now, state.LastSync.StartedAt, 5*time.Minute)
	assert.InEpsilon(t, sizes[len(sizes)/4], sizes[len(sizes)-1], 0.05, "the state has stopped growing")
}

func TestAServerLivesThroughAThousandApplies(t *testing.T) {
	peer.Slow(t)
	const appliesInARun = 100
	var state protocol.ServerState
	var sizes []int
	for done := 0; done < appliesInAYear; done += appliesInARun {
		env := newEnvironment()
		stub(env, protocol.ReachHost, func(contact protocol.Contact) (protocol.Reached, error) {
			return protocol.Reached{UID: contact.UID}, nil
		})
		stub(env, protocol.RunScript, func(protocol.Attempt) (ledger.Outcome, error) {
			return ledger.Outcome{}, protocol.Detailed(protocol.ScriptFailed, "", ledger.Outcome{Kind: ledger.Exited, ExitCode: 1, LogTail: "it never works"})
		})
		env.OnSignalExternalWorkflow(mock.Anything, mock.Anything, mock.Anything, mock.Anything, mock.Anything).Return(nil)
		for i := 1; i <= appliesInARun; i++ {
			env.RegisterDelayedCallback(func() {
				env.SignalWorkflow(protocol.AssignSignal, protocol.Assignment{
					Run:   protocol.RunRef{Owner: ownership.Owner{UID: "uid"}, WorkflowID: "run", Number: done + i, Nonce: strconv.Itoa(done + i), Operation: cluster.Apply, Plan: "p"},
					Host:  &plan.Host{Name: "a", Address: "a", ParallelTasks: 1},
					Steps: []dag.Step{{Task: "app", Work: dag.Work{Operation: op.Install}}},
				})
			}, time.Duration(i)*8*time.Hour)
		}
		env.RegisterDelayedCallback(func() {
			env.SetContinueAsNewSuggested(true)
			env.SignalWorkflow(protocol.NewsSignal, protocol.News{})
		}, (appliesInARun+1)*8*time.Hour)
		env.ExecuteWorkflow(protocol.ServerWorkflow, state)
		state = handedOver[protocol.ServerState](t, env)
		sizes = append(sizes, sizeOf(t, state))
	}
	assert.Equal(t, appliesInAYear, state.Entry("app").Attempts)
	assert.InEpsilon(t, sizes[len(sizes)/2], sizes[len(sizes)-1], 0.05, "the state has stopped growing")
}
