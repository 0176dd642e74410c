package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// fixture is one execution of the Cluster workflow, which gets one message a minute.
type fixture struct {
	t       *testing.T
	env     *testsuite.TestWorkflowEnvironment
	elapsed time.Duration
	events  []protocol.Event
}

// answer is the outcome of an update. It is filled in while the workflow runs.
type answer struct {
	result     any
	err        error
	isRejected bool
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, env: wftest.NewEnvironment()}
	wftest.StubWorkflow(f.env, protocol.EventsWorkflow,
		func(_ workflow.Context, batch protocol.EventBatch) (protocol.None, error) {
			f.events = append(f.events, batch.Events...)
			return protocol.None{}, nil
		})
	return f
}

// then schedules do for a minute after the last thing that was scheduled.
func (f *fixture) then(do func()) {
	f.elapsed += time.Minute
	f.env.RegisterDelayedCallback(do, f.elapsed)
}

func (f *fixture) thenUpdate(name string, input any) *answer {
	a := &answer{}
	callbacks := &testsuite.TestUpdateCallback{
		OnReject:   func(err error) { *a = answer{err: err, isRejected: true} },
		OnComplete: func(result any, err error) { *a = answer{result: result, err: err} },
	}
	id := f.elapsed.String()
	f.then(func() { f.env.UpdateWorkflow(name, id, callbacks, input) })
	return a
}

// run sends the scheduled messages, has the workflow continue as new, and returns its state.
func (f *fixture) run(state cluster.State) cluster.State {
	f.t.Helper()
	f.then(func() { suggestContinuingAsNew(f.env) })
	f.env.ExecuteWorkflow(protocol.ClusterWorkflow, state)
	return wftest.ContinuedAsNew[cluster.State](f.t, f.env)
}

func suggestContinuingAsNew(env *testsuite.TestWorkflowEnvironment) {
	env.SetContinueAsNewSuggested(true)
	// Any signal starts a workflow task.
	env.SignalWorkflow("unknown", nil)
}

func newState(runs ...cluster.Run) cluster.State {
	return cluster.State{Owner: ownership.Owner{Cluster: "shop", UID: "uid"}, HashKey: "key", Runs: runs}
}

func activeRun() cluster.Run {
	return cluster.Run{Number: 1, Nonce: "active", State: cluster.Running}
}

func endOf(run cluster.Run) *cluster.RunEnd {
	run.State = cluster.Succeeded
	run.EndedAt = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	return &cluster.RunEnd{Run: run}
}

func TestAClusterAdmitsOneRunAtATime(t *testing.T) {
	tests := map[string]struct {
		runs       []cluster.Run
		request    protocol.AdmissionRequest
		wantHolder cluster.Run
		wantStates []cluster.RunState
	}{
		"a free cluster admits the run under the next number": {
			runs:       []cluster.Run{endOf(activeRun()).Run},
			request:    protocol.AdmissionRequest{Run: cluster.Run{Nonce: "new"}},
			wantHolder: cluster.Run{Number: 2, Nonce: "new", State: cluster.Running},
			wantStates: []cluster.RunState{cluster.Succeeded, cluster.Running},
		},
		"a busy cluster names its holder": {
			runs:       []cluster.Run{activeRun()},
			request:    protocol.AdmissionRequest{Run: cluster.Run{Nonce: "new"}},
			wantHolder: activeRun(),
			wantStates: []cluster.RunState{cluster.Running},
		},
		"asking twice admits once": {
			runs:       []cluster.Run{activeRun()},
			request:    protocol.AdmissionRequest{Run: activeRun()},
			wantHolder: activeRun(),
			wantStates: []cluster.RunState{cluster.Running},
		},
		"a holder whose workflow has closed is recorded as terminated": {
			runs:       []cluster.Run{activeRun()},
			request:    protocol.AdmissionRequest{Run: cluster.Run{Nonce: "new"}, ClosedHolder: "active"},
			wantHolder: cluster.Run{Number: 2, Nonce: "new", State: cluster.Running},
			wantStates: []cluster.RunState{cluster.Terminated, cluster.Running},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			admission := f.thenUpdate(protocol.AdmitUpdate, test.request)

			state := f.run(newState(test.runs...))

			want := protocol.AdmissionResult{Owner: state.Owner, HashKey: "key", Holder: test.wantHolder}
			assert.Equal(t, want, admission.result)
			var states []cluster.RunState
			for _, run := range state.Runs {
				states = append(states, run.State)
			}
			assert.Equal(t, test.wantStates, states)
		})
	}
}

func TestOnlyTheHolderCanRecordAChange(t *testing.T) {
	f := newFixture(t)
	f.thenUpdate(protocol.RecordUpdate, cluster.Change{Nonce: "active", Applied: &cluster.Applied{Desired: "holder's"}})
	f.thenUpdate(protocol.RecordUpdate, cluster.Change{Nonce: "other", Applied: &cluster.Applied{Desired: "other's"}})

	state := f.run(newState(activeRun()))

	assert.EqualValues(t, "holder's", state.Desired)
	assert.Equal(t, 1, state.Generation)
}

func TestADestroyedClusterCompletesAndStillAnswersQueries(t *testing.T) {
	f := newFixture(t)
	end := endOf(activeRun())
	end.Destroyed = true
	end.ContinueAsNew = true
	f.thenUpdate(protocol.RecordUpdate, cluster.Change{Nonce: "active", End: end})

	f.env.ExecuteWorkflow(protocol.ClusterWorkflow, newState(activeRun()))

	require.NoError(t, f.env.GetWorkflowError())
	assert.True(t, wftest.Status[cluster.State](t, f.env).Destroyed)
}

func TestAClusterIgnoresACancelRequest(t *testing.T) {
	f := newFixture(t)
	f.then(f.env.CancelWorkflow)
	f.thenUpdate(protocol.AdmitUpdate, protocol.AdmissionRequest{Run: activeRun()})

	assert.Len(t, f.run(newState()).Runs, 1)
}

func TestAClusterContinuesAsNewAfterARunAndLosesNoBackup(t *testing.T) {
	f := newFixture(t)
	end := endOf(activeRun())
	end.ContinueAsNew = true
	f.then(func() {
		f.env.SignalWorkflowSkippingWorkflowTask(protocol.BackedUpSignal, cluster.BackupStatus{Error: "the disk is full"})
		change := cluster.Change{Nonce: "active", End: end}
		f.env.UpdateWorkflow(protocol.RecordUpdate, "end", &testsuite.TestUpdateCallback{}, change)
	})

	f.env.ExecuteWorkflow(protocol.ClusterWorkflow, newState(activeRun()))

	state := wftest.ContinuedAsNew[cluster.State](t, f.env)
	assert.Nil(t, state.ActiveRun())
	assert.Equal(t, "the disk is full", state.Backups.Error)
}

func TestABackupThatMakesTheHistoryLongIsNotLost(t *testing.T) {
	f := newFixture(t)
	f.then(func() {
		f.env.SignalWorkflowSkippingWorkflowTask(protocol.BackedUpSignal, cluster.BackupStatus{Error: "the disk is full"})
	})
	f.then(func() { f.env.SetContinueAsNewSuggested(true) })

	f.env.ExecuteWorkflow(protocol.ClusterWorkflow, newState())

	assert.Equal(t, "the disk is full", wftest.ContinuedAsNew[cluster.State](t, f.env).Backups.Error)
}

func TestAFailedBackupKeepsTheLastOneThatWorked(t *testing.T) {
	f := newFixture(t)
	backup := cluster.Backup{Name: "monday"}
	f.then(func() { f.env.SignalWorkflow(protocol.BackedUpSignal, cluster.BackupStatus{Last: backup}) })
	f.then(func() { f.env.SignalWorkflow(protocol.BackedUpSignal, cluster.BackupStatus{Error: "the disk is full"}) })

	assert.Equal(t, cluster.BackupStatus{Last: backup, Error: "the disk is full"}, f.run(newState()).Backups)
}

func serverIsOff() cluster.Finding {
	return cluster.Finding{Kind: cluster.ServerDrift, Subject: "web-0", Detail: "is off"}
}

func syncThatFinds(findings ...cluster.Finding) cluster.SyncResult {
	return cluster.SyncResult{
		Basis:       cluster.SyncBasis{UID: "uid"},
		Report:      cluster.SyncReport{Drift: findings},
		DriftUpdate: &cluster.DriftUpdate{EmitsEvents: true},
	}
}

func TestASyncOfAnotherGenerationIsRejected(t *testing.T) {
	f := newFixture(t)
	sync := f.thenUpdate(protocol.SyncedUpdate, syncThatFinds(serverIsOff()))
	state := newState()
	state.Generation = 2

	assert.Nil(t, f.run(state).LastSync)
	assert.True(t, sync.isRejected, "a rejected update adds nothing to the history")
	assert.Equal(t, failure.Superseded, failure.KindOf(sync.err))
	assert.Empty(t, f.events)
}

func TestDriftHasOneEventWhenItIsFoundAndOneWhenItClears(t *testing.T) {
	cleared := syncThatFinds()
	cleared.DriftUpdate.Cleared = []cluster.Finding{serverIsOff()}
	removal := endOf(activeRun())
	removal.Removed.Add(0)

	tests := map[string]func(*fixture){
		"a sync sees that it is gone": func(f *fixture) { f.thenUpdate(protocol.SyncedUpdate, cleared) },
		"its server is removed": func(f *fixture) {
			f.thenUpdate(protocol.RecordUpdate, cluster.Change{Nonce: "active", End: removal})
		},
	}
	for name, clearDrift := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.thenUpdate(protocol.SyncedUpdate, syncThatFinds(serverIsOff()))
			f.thenUpdate(protocol.SyncedUpdate, syncThatFinds(serverIsOff()))
			clearDrift(f)
			state := newState(activeRun())
			state.Roster = []cluster.Member{{Name: "web-0"}}

			assert.Empty(t, f.run(state).OpenDrift)
			require.Len(t, f.events, 2)
			assert.Equal(t, "found", f.events[0].State)
			assert.Equal(t, "cleared", f.events[1].State)
			assert.NotEqual(t, f.events[0].ID, f.events[1].ID)
		})
	}
}
