package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
)

// afterJob gives a server that has been reached with the key "first" a job with the key "second".
// Nothing suggests that it continue as new.
func afterJob(t *testing.T, login error) protocol.ServerState {
	t.Helper()
	env := newEnvironment()
	stub(env, protocol.ReachHost, func(contact protocol.Contact) (protocol.Reached, error) {
		return protocol.Reached{UID: contact.UID}, login
	})
	env.OnSignalExternalWorkflow(mock.Anything, mock.Anything, mock.Anything, mock.Anything, mock.Anything).Return(nil)
	host := plan.Host{Name: "a", Address: "a", ParallelTasks: 1}
	state := protocol.ServerState{Host: host, Keys: protocol.LoginKeys{Host: protocol.LoginKey{Private: "first"}}}
	state.Dir = "/work"
	env.RegisterDelayedCallback(func() {
		env.SignalWorkflow(protocol.AssignSignal, protocol.Assignment{
			Run:  protocol.RunRef{Owner: ownership.Owner{UID: "u"}, WorkflowID: "run", Number: 1, Nonce: "n", Operation: cluster.Apply},
			Host: &host, Keys: protocol.LoginKeys{Host: protocol.LoginKey{Private: "second"}}, ContinueWhenIdle: true,
		})
	}, 0)
	env.ExecuteWorkflow(protocol.ServerWorkflow, state)
	return handedOver[protocol.ServerState](t, env)
}

func TestAServerContinuesAsNewAfterItsJob(t *testing.T) {
	state := afterJob(t, nil)
	assert.True(t, state.Job.Reported)
	assert.EqualValues(t, "second", state.Keys.Host.Private)

	env, idle := newEnvironment(), false
	env.RegisterDelayedCallback(func() {
		idle = true
		env.SignalWorkflow(protocol.RetireSignal, nil)
	}, time.Hour)
	env.ExecuteWorkflow(protocol.ServerWorkflow, state)
	assert.NoError(t, env.GetWorkflowError())
	assert.True(t, idle, "it continues once, and not for ever")
}

func TestAKeyThatNeverGotInDoesNotReplaceOneThatHas(t *testing.T) {
	state := afterJob(t, protocol.Refused.Errorf("authentication failed"))
	assert.EqualValues(t, "first", state.Keys.Host.Private)
}

func TestAClusterContinuesAsNewAfterARunAndLosesNoBackup(t *testing.T) {
	env := newEnvironment()
	run := cluster.Run{Number: 1, Nonce: "n"}
	env.RegisterDelayedCallback(func() {
		ended := run
		ended.EndedAt = env.Now()
		env.SignalWorkflowSkippingWorkflowTask(protocol.BackedUpSignal, cluster.Backups{Error: "the disk is full"})
		change := cluster.Change{Nonce: "n", End: &cluster.End{Run: ended, ContinueAsNew: true}}
		env.UpdateWorkflow(protocol.RecordUpdate, "end", &testsuite.TestUpdateCallback{}, change)
	}, time.Minute)
	env.ExecuteWorkflow(protocol.ClusterWorkflow, cluster.State{Runs: []cluster.Run{run}})
	state := handedOver[cluster.State](t, env)
	assert.Nil(t, state.Active())
	assert.Equal(t, "the disk is full", state.Backups.Error)
}

func TestABackupThatMakesTheHistoryLongIsNotLost(t *testing.T) {
	env := newEnvironment()
	env.RegisterDelayedCallback(func() {
		env.SignalWorkflowSkippingWorkflowTask(protocol.BackedUpSignal, cluster.Backups{Error: "the disk is full"})
	}, time.Minute)
	env.RegisterDelayedCallback(func() { env.SetContinueAsNewSuggested(true) }, 2*time.Minute)
	env.ExecuteWorkflow(protocol.ClusterWorkflow, cluster.State{})
	assert.Equal(t, "the disk is full", handedOver[cluster.State](t, env).Backups.Error)
}
