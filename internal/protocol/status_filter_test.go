package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func TestAStatusFilterShortensACopyOfTheState(t *testing.T) {
	newState := func() ServerState {
		state := ServerState{Keys: LoginKeys{Host: sshtarget.LoginKey{Private: "key"}}, Job: &Job{}}
		state.Job.Run = RunRef{Operation: cluster.Apply, Nonce: "n"}
		state.Job.Steps = []dag.Step{{Task: "app"}}
		state.Events = []ledger.Event{{Seq: 1}, {Seq: 2}}
		state.Entries = []ledger.Entry{{Task: "app", Last: ledger.Attempt{Number: 3, LogTail: "output"}}}
		return state
	}
	state := newState()

	assert.Equal(t, state, StatusFilter{}.Apply(state))
	assert.Equal(t, []ledger.Event{{Seq: 2}}, StatusFilter{EventsAfter: 1}.Apply(state).Events)

	brief := StatusFilter{Brief: true}.Apply(state)
	assert.Zero(t, brief.Keys)
	assert.Empty(t, brief.Job.Steps)
	assert.Equal(t, state.Job.Run, brief.Job.Run)
	assert.Equal(t, state.Entries, brief.Entries)

	terse := StatusFilter{Terse: true}.Apply(state)
	assert.Equal(t, Assignment{Run: RunRef{Operation: cluster.Apply}}, terse.Job.Assignment)
	assert.Equal(t, ledger.Attempt{Number: 3}, terse.Entries[0].Last)

	assert.Equal(t, newState(), state, "the workflow's own state is unchanged")
}
