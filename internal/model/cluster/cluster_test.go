package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
)

func TestOneRunAtATime(t *testing.T) {
	var state State
	now := time.Unix(1, 0)
	first := state.Admit(Run{Nonce: "a"}, "", now)
	assert.Equal(t, Run{Nonce: "a", Number: 1, State: Running}, first)
	assert.Equal(t, first, state.Admit(Run{Nonce: "a"}, "", now), "asking twice")
	assert.Equal(t, first, state.Admit(Run{Nonce: "b"}, "stale", now), "busy")

	state.Record(Change{Nonce: "b", Applied: &Applied{Desired: "intruder"}})
	for range 2 {
		state.Record(Change{Nonce: "a", Applied: &Applied{Desired: "p", Roster: []Member{{Name: "x"}, {Name: "y"}}}})
	}
	assert.Equal(t, 1, state.Generation)
	approval := state.Approval()

	second := state.Admit(Run{Nonce: "b", Number: 7}, "a", now)
	assert.Equal(t, 7, second.Number)
	assert.Equal(t, Terminated, state.Runs[0].State)
	assert.Equal(t, approval, state.Approval())

	second.EndedAt = now
	state.Record(Change{Nonce: "b", End: &RunEnd{Run: second, Removed: dag.Set{1}}})
	assert.Nil(t, state.ActiveRun())
	assert.Equal(t, []Member{{Name: "y"}}, state.Roster)
	assert.NotEqual(t, approval, state.Approval())
}

func TestOnlyRecentRunsAreKept(t *testing.T) {
	var state State
	for range 3 * maxRuns {
		state.Admit(Run{Nonce: "n"}, "n", time.Unix(1, 0))
	}
	assert.Len(t, state.Runs, maxRuns)
	assert.Equal(t, 3*maxRuns+1, state.NextRunNumber())
}

func TestNextRoster(t *testing.T) {
	state := State{Roster: []Member{{Name: "gone", Hetzner: true}, {Name: "old"}, {Name: "both-old"}, {Name: "both-new"}, {Name: "back", Dropped: true}}}
	p := &desired.Cluster{Servers: []desired.Server{
		{Host: desired.Host{Name: "new", RenamedFrom: "old", Protect: true}},
		{Host: desired.Host{Name: "both-new", RenamedFrom: "both-old"}},
		{Host: desired.Host{Name: "back"}},
	}}
	roster, renames, err := state.NextRoster(p)
	require.NoError(t, err)
	assert.Equal(t, []Rename{{From: "old", To: "new"}}, renames)
	assert.Equal(t, []Member{
		{Name: "new", Protect: true}, {Name: "both-new"}, {Name: "back"}, {Name: "gone", Hetzner: true, Dropped: true}, {Name: "both-old", Dropped: true},
	}, roster)

	_, _, err = state.NextRoster(&desired.Cluster{Servers: []desired.Server{{Host: desired.Host{Name: "gone"}}}})
	assert.ErrorContains(t, err, "gone cannot change between an existing host and a Hetzner server")
}

func TestFilter(t *testing.T) {
	names := []string{"a", "b", "c"}
	selected, err := Filter{Servers: []string{"c", "a", "b"}, Exclude: []string{"b"}}.Select(names)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "c"}, dag.Pick(selected, names))
	_, err = Filter{Exclude: names}.Select(names)
	assert.ErrorContains(t, err, "leave no server")
}
