package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
)

// applyTwoTasks has a new server apply db and then app. It returns the state, and the attempts that the host was asked about.
func applyTwoTasks(t *testing.T, host func(protocol.Attempt) ledger.Outcome) (protocol.ServerState, []string) {
	t.Helper()
	env := newEnvironment()
	stub(env, protocol.ReachHost, func(contact protocol.Contact) (protocol.Reached, error) {
		return protocol.Reached{UID: contact.UID}, nil
	})
	var asked []string
	stub(env, protocol.RunScript, func(attempt protocol.Attempt) (ledger.Outcome, error) {
		asked = append(asked, string(attempt.Mode)+" "+string(attempt.Op)+" "+attempt.Task)
		return host(attempt), nil
	})
	anything := mock.Anything
	env.OnSignalExternalWorkflow(anything, anything, anything, anything, anything).Return(nil)
	work, policy := dag.Work{Operation: op.Install, OnChange: op.Update, Content: "v1"}, dag.Policy{Retries: 3}
	env.RegisterDelayedCallback(func() {
		env.SignalWorkflow(protocol.AssignSignal, protocol.Assignment{
			Run:  protocol.RunRef{Owner: ownership.Owner{UID: "u"}, WorkflowID: "run", Number: 1, Nonce: "n", Operation: cluster.Apply},
			Host: &plan.Host{Name: "a", Address: "a", ParallelTasks: 1},
			Steps: []dag.Step{
				{Task: "db", Work: work, Policy: policy},
				{Task: "app", Work: work, Policy: policy, After: []int{0}},
			},
			VerifiesTasks: true,
		})
	}, 0)
	env.RegisterDelayedCallback(func() {
		env.SignalWorkflow(protocol.NewsSignal, protocol.News{Nonce: "n", Batch: 1})
	}, time.Minute)
	env.RegisterDelayedCallback(func() {
		env.SetContinueAsNewSuggested(true)
		env.SignalWorkflow(protocol.NewsSignal, protocol.News{})
	}, time.Hour)
	env.ExecuteWorkflow(protocol.ServerWorkflow, protocol.ServerState{})
	return handedOver[protocol.ServerState](t, env), asked
}

func TestATaskThatItsHostHasMarkedIsJudgedByTheMarker(t *testing.T) {
	for marked, want := range map[digest.Digest][]string{
		"v1":                     {"start install db", "start install app"},
		"v0":                     {"start install db", "start update db", "start install app"},
		ledger.IncompleteContent: {"start install db", "start update db", "start install app"},
	} {
		state, asked := applyTwoTasks(t, func(attempt protocol.Attempt) ledger.Outcome {
			if attempt.Task == "db" && attempt.Op == op.Install && attempt.ChecksMarker && !attempt.Repeat {
				return ledger.Outcome{Kind: ledger.Installed, Marked: marked}
			}
			return ledger.Outcome{Kind: ledger.Exited}
		})
		assert.Equal(t, want, asked, marked)
		assert.Equal(t, digest.Digest("v1"), state.Entry("db").MarkerContent(), marked)
		assert.Zero(t, state.Job.Totals().FailedServers, marked)
	}
}

func TestALostAttemptIsNotRetriedNorIsWhatMayHaveFollowedIt(t *testing.T) {
	state, asked := applyTwoTasks(t, func(attempt protocol.Attempt) ledger.Outcome {
		outcome := ledger.Outcome{Kind: ledger.FolderLost}
		if len(attempt.Followers) > 0 {
			outcome.Sequels = []ledger.Sequel{{Open: true}}
		}
		return outcome
	})
	assert.Equal(t, []string{"start install db", "follow install app"}, asked)
	assert.True(t, state.Entry("db").Doubted())
	assert.True(t, state.Entry("app").Doubted())
	assert.Equal(t, 1, state.Job.Totals().FailedServers)
}
