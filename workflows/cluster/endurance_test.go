package cluster_test

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

const (
	syncInterval   = 5 * time.Minute
	syncsInAYear   = 365 * 24 * 12
	appliesInAYear = 1000
	// syncsInAnExecution is about where Temporal suggests continuing as new: 4,096 events, at five for an update.
	syncsInAnExecution = 800
)

// year sends a cluster a year of syncs, with the applies spread evenly between them.
type year struct {
	t       *testing.T
	env     *testsuite.TestWorkflowEnvironment
	syncs   int
	applies int
}

func (y *year) update(name, id string, input any) {
	callbacks := &testsuite.TestUpdateCallback{
		OnReject:   func(err error) { y.t.Error(err) },
		OnComplete: func(_ any, err error) { assert.NoError(y.t, err) },
	}
	y.env.UpdateWorkflow(name, id, callbacks, input)
}

// sync sends one sync, and schedules what follows it.
func (y *year) sync() {
	y.syncs++
	report := cluster.SyncReport{Generation: y.applies, StartedAt: y.env.Now(), Drift: []cluster.Finding{serverIsOff()}}
	basis := cluster.SyncBasis{UID: "uid", Generation: y.applies}
	y.update(protocol.SyncedUpdate, strconv.Itoa(y.syncs), cluster.SyncResult{Basis: basis, Report: report})

	if y.applies < y.syncs*appliesInAYear/syncsInAYear {
		y.env.RegisterDelayedCallback(y.apply, time.Minute)
	}

	if y.syncs%syncsInAnExecution == 0 || y.syncs == syncsInAYear {
		y.env.RegisterDelayedCallback(func() { suggestContinuingAsNew(y.env) }, 3*time.Minute)
	} else {
		y.env.RegisterDelayedCallback(y.sync, syncInterval)
	}
}

func (y *year) apply() {
	y.applies++
	run := cluster.Run{Number: y.applies, Nonce: strconv.Itoa(y.applies), Operation: cluster.Apply}
	y.update(protocol.AdmitUpdate, "admit "+run.Nonce, protocol.AdmissionRequest{Run: run})

	y.env.RegisterDelayedCallback(func() {
		applied := &cluster.Applied{Desired: digest.Of([]byte(run.Nonce)), Roster: []cluster.Member{{Name: "web-0"}}}
		change := cluster.Change{Nonce: run.Nonce, Applied: applied, End: endOf(run)}
		y.update(protocol.RecordUpdate, "end "+run.Nonce, change)
	}, time.Minute)
}

func TestAClusterLivesForAYear(t *testing.T) {
	peer.Slow(t)
	y := &year{t: t}
	state := newState()
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

	var sizes []int
	for y.syncs < syncsInAYear {
		y.env = wftest.NewEnvironment()
		y.env.SetStartTime(now)
		y.env.RegisterDelayedCallback(y.sync, 2*time.Minute)
		y.env.ExecuteWorkflow(protocol.ClusterWorkflow, state)
		state = wftest.ContinuedAsNew[cluster.State](t, y.env)
		now = y.env.Now()

		encoded, err := json.Marshal(state)
		require.NoError(t, err)
		sizes = append(sizes, len(encoded))
	}

	assert.Equal(t, 2031, now.Add(time.Hour).Year())
	assert.Equal(t, appliesInAYear, state.Generation)
	assert.Equal(t, appliesInAYear+1, state.NextRunNumber())
	assert.WithinDuration(t, now, state.LastSync.StartedAt, syncInterval)
	assert.InEpsilon(t, sizes[len(sizes)/4], sizes[len(sizes)-1], 0.05, "the state has stopped growing")
}
