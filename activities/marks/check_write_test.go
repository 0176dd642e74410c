package marks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func (f *fixture) checkWrite(workflowType, workflowID string) error {
	return f.guard.checkWrite(f.t.Context(), activity.Info{
		WorkflowType:      &workflow.Type{Name: workflowType},
		WorkflowExecution: workflow.Execution{ID: workflowID, RunID: "run"},
	})
}

func (f *fixture) checkPublisherWrite() error {
	return f.checkWrite(protocol.PublisherWorkflow, protocol.PublisherID("shop"))
}

func TestWritesAreCheckedAgainstTheirOwnClusterUnderAnyWorkflowID(t *testing.T) {
	tests := map[string]struct {
		workflowType string
		workflowID   string
		attribute    string
		isRefused    bool
	}{
		"a server":                                                {protocol.ServerWorkflow, "server/shop/a", "", true},
		"a server of another cluster":                             {protocol.ServerWorkflow, "server/blog/a", "", false},
		"a run that Slipway started":                              {protocol.RunWorkflow, "run/shop/3", "shop", true},
		"the same without an attribute":                           {protocol.RunWorkflow, "run/shop/3", "", true},
		"a run under a plain ID":                                  {protocol.RunWorkflow, "nightly", "shop", true},
		"a run whose ID has a slash":                              {protocol.RunWorkflow, "ci/1234", "shop", true},
		"a sync under a generated ID":                             {protocol.SyncWorkflow, "0b9e6a1c", "shop", true},
		"another cluster's run whose ID happens to name this one": {protocol.RunWorkflow, "team/shop", "blog", false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "a")
			f.hosts["a"].StateMark = "2-other"
			f.temporal.clusterAttribute = test.attribute

			err := f.checkWrite(test.workflowType, test.workflowID)

			if test.isRefused {
				require.ErrorContains(t, err, "overtaken")
				assert.Equal(t, failure.Permanent, failure.KindOf(err))
			} else {
				assert.NoError(t, err)
			}
		})
	}
}

func TestSuccessfulCheckIsReusedUntilItExpires(t *testing.T) {
	f := newFixture(t, "a")
	f.temporal.clusterAttribute = "shop"
	require.NoError(t, f.checkWrite(protocol.RunWorkflow, "nightly"))
	f.hosts["a"].StateMark = "2-other"

	require.NoError(t, f.checkWrite(protocol.RunWorkflow, "nightly"))
	f.guard.verifications.of("shop").succeededAt.Add(-verificationLifetime.Milliseconds())
	require.ErrorContains(t, f.checkWrite(protocol.RunWorkflow, "nightly"), "overtaken")
	require.ErrorContains(t, f.checkWrite(protocol.RunWorkflow, "nightly"), "overtaken", "a refusal is not cached")

	assert.Equal(t, 1, f.temporal.describeCalls)
}

func TestActiveRecoveryOrFailoverIsNotStoppedByAHost(t *testing.T) {
	for _, operation := range []cluster.Operation{cluster.Recover, cluster.MoveFloatingIP} {
		f := newFixture(t, "a")
		f.hosts["a"].StateMark = "2-other"
		f.temporal.state.Runs = []cluster.Run{{Operation: operation}}

		assert.NoError(t, f.checkPublisherWrite(), operation)
	}
}

func TestEmptyProjectStopsWritesButAnOutageDoesNot(t *testing.T) {
	for _, failing := range []string{"", "GET /placement_groups", "GET /servers"} {
		f := newFixture(t)
		f.temporal.state.Marks = ownership.MarkHistory{"1-a"}
		f.cloud.Inject(hcloudsim.Fault{Request: failing, Code: "unavailable"})

		err := f.checkPublisherWrite()

		if failing == "" {
			assert.ErrorContains(t, err, "may have destroyed the cluster")
		} else {
			assert.NoError(t, err, failing)
		}
	}
}

func TestUnclaimedHostsStopWritesButOneThatIsDownDoesNot(t *testing.T) {
	f := newFixture(t, "a", "b")
	f.temporal.state.Project = cluster.HetznerProject{}
	f.temporal.state.Marks = ownership.MarkHistory{"1-a"}
	f.hosts["a"].Claimed = false
	f.hosts["b"].Claimed = false
	require.ErrorContains(t, f.checkPublisherWrite(), "may have destroyed the cluster")

	delete(f.hosts, "b")

	assert.NoError(t, f.checkPublisherWrite())
}

func TestVerifyFindsAHostThatAnotherStateHasClaimed(t *testing.T) {
	f := newFixture(t, "a")
	f.hosts["a"].Owner = "other"

	assert.NoError(t, f.guard.Verify(t.Context(), f.temporal.state, false))
	assert.ErrorContains(t, f.guard.Verify(t.Context(), f.temporal.state, true), "with other state (UID other)")
}
