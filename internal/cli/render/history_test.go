package render

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

func TestDescribeEvent(t *testing.T) {
	for want, event := range map[string]ledger.Event{
		"app: started":                     {Kind: ledger.EventStarted, Operation: op.Install, Attempt: 1},
		"app: update started (attempt 2)":  {Kind: ledger.EventStarted, Operation: op.Update, Attempt: 2},
		"app: completed in 3s":             {Kind: "completed", Detail: "in 3s"},
		"app: completed in image base":     {Kind: "completed", Detail: "in image base"},
		"app: failed: in a loop":           {Kind: "failed", Detail: "in a loop"},
		"app: corrected from failed to ok": {Kind: ledger.EventCorrected, Detail: "from failed to ok"},
		"created server shop-web":          {Kind: ledger.EventServer, Detail: "created server shop-web"},

		"app: completed earlier (recovered from its marker)": {Kind: "completed", Detail: "recovered from its marker"},
	} {
		event.Task = "app"
		assert.Equal(t, want, describeEvent(event))
	}
}

func serverWithEvent(name string, cause ledger.Cause) protocol.ServerState {
	server := protocol.ServerState{Name: name}
	server.Entries = []ledger.Entry{{Task: "os", State: ledger.Failed, Reason: "exit 1", Profile: "default", Attempts: 1}}
	server.Events = []ledger.Event{{Cause: cause, Kind: ledger.EventStarted, Task: "os"}}
	return server
}

func TestHistoryMergesEventsByTime(t *testing.T) {
	servers := []protocol.ServerState{
		serverWithEvent("a", ledger.Cause{Time: at(9), RequestedBy: "sync"}),
		serverWithEvent("b", ledger.Cause{Time: at(1), RequestedBy: "ada", Run: 2}),
	}

	assertOutput(t, `
TIME                 RUN  BY    SERVER  EVENT
2030-01-02 03:04:01  2    ada   b       os: started
2030-01-02 03:04:09  -    sync  a       os: started
`, NewHistory(cluster.State{}, servers))
}

func TestHistoryWithoutEventsListsRuns(t *testing.T) {
	var state cluster.State
	state.Cluster = "shop"
	assertOutput(t, "\nCluster shop has had no runs.\n", NewHistory(state, nil))

	ended := cluster.Run{Number: 1, Operation: cluster.Apply, State: cluster.Failed, RequestedBy: "ada", Error: "broke"}
	ended.StartedAt = at(0)
	ended.EndedAt = at(7)
	open := cluster.Run{Number: 2, Operation: cluster.Apply, State: cluster.Running, RequestedBy: "bob", StartedAt: at(9)}
	state.Runs = []cluster.Run{ended, open}
	assertOutput(t, `
RUN  OPERATION  STATE    STARTED              TOOK  BY   RESULT
1    apply      failed   2030-01-02 03:04:00  7s    ada  broke
2    apply      running  2030-01-02 03:04:09  -     bob
`, NewHistory(state, nil))
}

func TestLedgersShowEachEntryWithItsEvents(t *testing.T) {
	server := serverWithEvent("a", ledger.Cause{Time: at(1), RequestedBy: "ada", Run: 2, Source: ledger.FromRun})
	server.Events = append(server.Events, ledger.Event{Task: "another"})

	assertOutput(t, `
os on a: failed (exit 1)
  profile default, 1 attempt to install
  2030-01-02 03:04:01  run 2  ada  os: started
`, NewLedgers("shop", []protocol.ServerState{server}))
	assertOutput(t, "\nThe ledger has no such entry.\n", NewLedgers("shop", nil))
}
