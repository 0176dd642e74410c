package render

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

func TestATerseStateGivesTheSameTable(t *testing.T) {
	table := func(state protocol.ServerState) string {
		var out strings.Builder
		NewStatus(cluster.State{Generation: 1}, []protocol.ServerState{state}).Write(&out)
		return out.String()
	}
	at, applying := time.Unix(1_700_000_000, 0), protocol.Assignment{Run: protocol.RunRef{Operation: cluster.Apply}}
	for wanted, given := range map[string]struct {
		entry ledger.Entry
		job   *protocol.Job
	}{
		"update failed; outdated": {entry: ledger.Entry{State: ledger.Completed, EndedAt: at, Outdated: true, Last: ledger.Attempt{Number: 2, Operation: op.Update, State: ledger.Failed}}},
		"exit status 7":           {entry: ledger.Entry{State: ledger.Failed, Attempts: 3, Reason: "exit status 7"}},
		"provisioning":            {entry: ledger.Entry{State: ledger.Running, StartedAt: at}, job: &protocol.Job{Assignment: applying, WaitingFor: "its turn"}},
		"a: no route":             {entry: ledger.Entry{State: ledger.Pending, Operation: op.Install}, job: &protocol.Job{Assignment: applying, Done: true, Error: "no route"}},
	} {
		given.entry.Task, given.entry.RequestedBy = "app", "tester"
		state := protocol.ServerState{Name: "a", Ledger: ledger.Ledger{Entries: []ledger.Entry{given.entry}}, Job: given.job}
		state.HostKey = "key"
		terse := protocol.StatusFilter{Terse: true}.Apply(state)
		assert.Contains(t, table(terse), wanted)
		assert.Equal(t, table(state), table(terse), wanted)
		assert.Empty(t, terse.Entries[0].RequestedBy, wanted)
		assert.Equal(t, given.entry, state.Entries[0], "a query must not change the workflow's state")
	}
}
