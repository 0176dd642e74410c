package coordination

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// newApply returns the range of an apply on db and web. The task app on web awaits the task init on db.
func newApply(t *testing.T, a *activities) protocol.ServerRange {
	want := desiredWith("db", "web")
	want.Tasks = []desired.Task{{Name: "init"}, {Name: "app", Awaits: []int{0}}}
	want.Barriers = []desired.Barrier{{Task: "init", Label: "init on db", Servers: []int{0}, Required: 1}}
	want.Servers[0].Tasks = []int{0}
	want.Servers[1].Tasks = []int{1}

	run := protocol.RunRef{Owner: shop(), Nonce: "active", Operation: cluster.Apply, Desired: store(t, a, want)}
	return protocol.ServerRange{Run: run, To: 2}
}

func setOf(index int) dag.Set {
	var set dag.Set
	set.Add(index)
	return set
}

func TestAServerThatIsUpToDateGetsNoAssignment(t *testing.T) {
	a, temporal := newActivities()
	var changes changeset.Result
	changes.Work.UpToDate = setOf(0)
	request := protocol.AssignRequest{Selected: setOf(1), ChangeSet: store(t, a, changes)}
	request.ServerRange = newApply(t, a)

	reports, err := a.assignServers(t.Context(), request)

	require.NoError(t, err)
	want := protocol.ServerReport{
		Nonce:          "active",
		Name:           "db",
		BarrierReports: []protocol.BarrierReport{{Barrier: 0, Status: dag.Skipped}},
		Totals:         &cluster.Totals{Servers: 1, Skipped: 1},
	}
	assert.Equal(t, []protocol.ServerReport{want}, reports)
	assert.Nil(t, temporal.server("db"))

	assignment := temporal.server("web").signals[0].(protocol.Assignment)
	assert.Equal(t, 1, assignment.Index)
	assert.False(t, assignment.Excluded)
	assert.Equal(t, map[int]string{0: "init on db"}, assignment.BarrierNames)
}

func TestTheTaskCommandTellsAServerItsFirewallAndTheAppliedToken(t *testing.T) {
	a, temporal := newActivities()
	firewall := cluster.Resource{Kind: inventory.KindFirewall, Name: "shop-default", ID: 9}
	access := hetzneraccess.Access{Token: "applied"}
	temporal.addCluster(cluster.State{
		Resources:   cluster.Resources{firewall},
		Credentials: store(t, a, protocol.Credentials{Hetzner: access}),
	})
	want := desiredWith("web", "nas")
	want.Servers[0].Hetzner = &desired.HetznerServer{Firewall: "default"}
	request := protocol.AssignRequest{Selected: setOf(0)}
	request.Run = protocol.RunRef{Owner: shop(), Nonce: "active", Operation: cluster.Task, Desired: store(t, a, want)}
	request.To = 2

	_, err := a.assignServers(t.Context(), request)

	require.NoError(t, err)
	assignment := temporal.server("web").signals[0].(protocol.Assignment)
	assert.Equal(t, firewall, assignment.Changes.Firewall)
	assert.Equal(t, access, assignment.Hetzner)
	assert.Zero(t, temporal.server("nas").signals[0].(protocol.Assignment).Hetzner)
}

func TestAClosedServerWorkflowIsStartedFromItsLastState(t *testing.T) {
	tests := map[string]struct {
		lastNonce string
		isRemoved bool
		wantID    int64
		wantJob   bool
	}{
		"with the job of this run":        {lastNonce: "active", wantID: 42, wantJob: true},
		"without the job of another run":  {lastNonce: "earlier", wantID: 42},
		"unless the server was destroyed": {lastNonce: "earlier", isRemoved: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			a, temporal := newActivities()
			last := protocol.ServerState{Name: "web", Job: &protocol.Job{}, Removed: test.isRemoved}
			last.HetznerID = 42
			last.Job.Run.Nonce = test.lastNonce
			temporal.addServer(last).isClosed = true

			err := a.sendAssignment(t.Context(), "web", protocol.Assignment{Run: newApply(t, a).Run})

			require.NoError(t, err)
			started := temporal.server("web")
			assert.Len(t, started.signals, 1)
			state := started.state.(protocol.ServerState)
			assert.Equal(t, test.wantID, state.HetznerID)
			assert.Equal(t, test.wantJob, state.Job != nil)
		})
	}
}

func TestABroadcastReachesOnlyTheServersThatItConcerns(t *testing.T) {
	tests := map[string]struct {
		broadcast protocol.Broadcast
		finished  dag.Set
		// wantSignals counts the signals to db and to web.
		wantSignals []int
	}{
		"a barrier concerns those that await it": {
			broadcast:   protocol.Broadcast{BarrierResults: dag.BarrierResults{{Barrier: 0, Open: true}}},
			wantSignals: []int{0, 1},
		},
		"a slot concerns the one that gets it": {
			broadcast:   protocol.Broadcast{Granted: setOf(0), Batch: 1},
			wantSignals: []int{1, 0},
		},
		"a command concerns all": {
			broadcast:   protocol.Broadcast{ControlChanged: true},
			wantSignals: []int{1, 1},
		},
		"nothing concerns a server that has finished": {
			broadcast:   protocol.Broadcast{ControlChanged: true},
			finished:    setOf(1),
			wantSignals: []int{1, 0},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			a, temporal := newActivities()
			db := temporal.addServer(protocol.ServerState{Name: "db"})
			web := temporal.addServer(protocol.ServerState{Name: "web"})
			test.broadcast.ServerRange = newApply(t, a)
			test.broadcast.Finished = test.finished

			_, err := a.notifyServers(t.Context(), test.broadcast)

			require.NoError(t, err)
			assert.Equal(t, test.wantSignals, []int{len(db.signals), len(web.signals)})
		})
	}
}

func TestAPauseOrACancelWaitsUntilTheServersHaveHandledIt(t *testing.T) {
	tests := map[string]struct {
		control          protocol.Control
		wantQueriedAfter []int
	}{
		"pause":  {control: protocol.Control{Paused: true}, wantQueriedAfter: []int{1}},
		"cancel": {control: protocol.Control{Cancelled: true}, wantQueriedAfter: []int{1}},
		"resume": {control: protocol.Control{Resumes: 1}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			a, temporal := newActivities()
			temporal.addServer(protocol.ServerState{Name: "db"}).isStuck = true
			web := temporal.addServer(protocol.ServerState{Name: "web"})
			broadcast := protocol.Broadcast{ServerRange: newApply(t, a), Control: test.control, ControlChanged: true}

			_, err := a.notifyServers(t.Context(), broadcast)

			require.NoError(t, err, "a server that is stuck does not hold the command up")
			assert.Equal(t, test.wantQueriedAfter, web.queriedAfter)
		})
	}
}

func TestATerminatedServerIsReportedAsFailedToItsBarriersToo(t *testing.T) {
	a, temporal := newActivities()
	temporal.addServer(protocol.ServerState{Name: "db"}).isClosed = true
	temporal.addServer(protocol.ServerState{Name: "web"})

	lost, err := a.findLostServers(t.Context(), newApply(t, a))

	require.NoError(t, err)
	require.Len(t, lost, 1)
	assert.Equal(t, "db", lost[0].Name)
	assert.Equal(t, &cluster.Totals{Servers: 1, FailedServers: 1}, lost[0].Totals)
	assert.Equal(t, []protocol.BarrierReport{{Barrier: 0, Status: dag.Unknown}}, lost[0].BarrierReports)
}

func TestARunThatHasLostTheClusterDoesNotUseItsRoster(t *testing.T) {
	a, temporal := newActivities()
	temporal.addCluster(cluster.State{Roster: []cluster.Member{{Name: "web"}}})
	var request protocol.AssignRequest
	request.Run = protocol.RunRef{Owner: shop(), Nonce: "earlier", Operation: cluster.Destroy}
	request.To = 1

	_, err := a.assignServers(t.Context(), request)

	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.Nil(t, temporal.server("web"))
}
