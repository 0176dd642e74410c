package server_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/peer"
)

func TestAServerContinuesAsNewOnceAfterItsJob(t *testing.T) {
	h := newServer(t)
	h.run(h.apply())
	assert.True(t, h.state.Job.Reported)
	assert.WithinDuration(t, h.state.Entry("app").EndedAt, h.execution.env.Now(), time.Hour, "it does so unasked")

	h.at(time.Hour, func() { h.signal(protocol.RetireSignal, nil) })
	h.runOn()
	assert.NoError(t, h.execution.env.GetWorkflowError())
	assert.True(t, h.state.Removed)
}

func TestALoginKeyIsKeptOnlyOnceItHasWorked(t *testing.T) {
	tests := map[string]struct {
		loginErr error
		wantKey  seal.Sealed
	}{
		"the new key works":      {wantKey: "second"},
		"the new key is refused": {loginErr: refusal(), wantKey: "first"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t)
			h.state.Keys.Host.Private = "first"
			h.failures["connect"] = test.loginErr
			assignment := h.apply()
			assignment.Keys.Host.Private = "second"
			h.run(assignment)

			assert.Equal(t, test.wantKey, h.state.Keys.Host.Private)
		})
	}
}

func TestANewRunSupersedesAJobAndAttachesToItsScript(t *testing.T) {
	h := newServer(t, withTwoTasks, loseHostDuringDB)
	h.at(time.Minute, func() {
		clear(h.failures)
		h.record("run 2 starts")
		h.signal(protocol.AssignSignal, h.apply())
	})
	h.run(h.apply())

	assert.Equal(t, []string{"connect", "attach to db", "install app"}, h.callsAfter("run 2 starts"))
	require.Len(t, h.reports, 1, "the first job does not report")
	assert.Equal(t, "n2", h.lastReport().Nonce)
}

func TestAnAssignmentThatIsDeliveredAgainIsIgnored(t *testing.T) {
	h := newServer(t, withTwoTasks, loseHostDuringDB)
	assignment := h.apply()
	h.at(time.Minute, func() {
		clear(h.failures)
		h.signal(protocol.AssignSignal, assignment)
	})
	h.run(assignment)

	h.assertCalls("connect", "install db", "attach to db", "install app")
	h.assertSucceeded()
}

func TestOtherServersLearnOfTheAddressAndCompletedTasksOfAHostThatIsDown(t *testing.T) {
	h := installedServer(t)
	h.tasks[0].ReportsTo = []int{1}
	h.failures["connect"] = outage()
	assignment := h.apply()
	assignment.AddressBarriers = []int{0}
	h.run(assignment)

	want := []protocol.BarrierReport{{Barrier: 0, Status: dag.Completed}, {Barrier: 1, Status: dag.Skipped}}
	require.Len(t, h.reports, 2)
	assert.Equal(t, want, h.reports[0].BarrierReports)
	h.assertFailed("use --exclude a")
}

func TestAServerLivesThroughAThousandApplies(t *testing.T) {
	peer.Slow(t)
	const applies = 1000

	h := newServer(t)
	h.failures["install app"] = scriptFailure()
	var sizes []int
	for range applies {
		h.run(h.apply())
		encoded, err := json.Marshal(h.state)
		require.NoError(t, err)
		sizes = append(sizes, len(encoded))
	}

	assert.Equal(t, applies, h.state.Entry("app").Attempts)
	assert.InEpsilon(t, sizes[applies/2], sizes[applies-1], 0.05, "the state has stopped growing")
}
