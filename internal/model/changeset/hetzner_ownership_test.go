package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

func TestOnlyTheCurrentOwnerChangesAProject(t *testing.T) {
	relabelServer := func(key, value string) option {
		return func(in *Input) { in.Project.Servers[0].Labels[key] = value }
	}
	rebuiltByOtherState := relabelServer(ownership.LabelUID, "other")
	runCases(t, oneServerSpec, []testCase{
		{name: "a newer epoch", given: []option{relabelServer(ownership.LabelEpoch, "2")}, refusal: "newer state"},
		{
			name:    "an older epoch",
			given:   []option{relabelServer(ownership.LabelEpoch, "0")},
			changes: []string{"change server shop-a: set its labels; correct its labels"},
		},
		{name: "an empty state", given: []option{withEmptyState}, refusal: "slipway state recover"},
		{name: "an empty state, to destroy", given: []option{withEmptyState, destroying, forcing}, refusal: "(UID u)"},
		{name: "another state's cluster", given: []option{rebuiltByOtherState, destroying}, refusal: "(UID other)"},
		{
			name:    "a forced destroy gives up a state whose resources are gone",
			given:   []option{rebuiltByOtherState, destroying, forcing},
			changes: []string{"forget host a: its server is left as it is"},
			warning: "only forgotten",
		},
		{
			name:    "someone else's server of the same name",
			given:   []option{func(in *Input) { in.Project.Servers[0].Labels = nil }},
			refusal: "is not this cluster's",
		},
		{
			name:    "a labelled server that is newer than the state",
			given:   []option{func(in *Input) { in.Project.Servers[0].ID = 50 }},
			refusal: "this state does not know it",
		},
	})
}

func TestAnUnknownMarkInTheProjectRefusesEveryChange(t *testing.T) {
	for _, op := range []cluster.Operation{cluster.Apply, cluster.Destroy, cluster.MoveFloatingIP, cluster.PruneImages} {
		in := newInput(t, webSpec, edited(webSpec, "count: 2", "count: 1"))
		operation(op)(&in)
		in.Force = true
		in.State.Marks = ownership.MarkHistory{"100-a"}
		mark := ownResource(1, "mark")
		mark.Labels[ownership.LabelMark] = "200-b"
		in.Project.StateMarks = []inventory.PlacementGroup{{Resource: mark}}

		result := Compute(in)

		assert.ErrorContains(t, result.Err(), "overtaken this one: the Hetzner project", op)
		assert.Empty(t, result.Changes, op)
	}
}

func TestANewTokenMustSeeSomethingOfTheCluster(t *testing.T) {
	in := newInput(t, webSpec, webSpec)
	assert.NoError(t, CheckHetznerProject(in.State, "new", emptyProject()), "the state has had no token yet")

	in.State.Project.Token = "known"
	assert.NoError(t, CheckHetznerProject(in.State, "known", emptyProject()))
	assert.NoError(t, CheckHetznerProject(in.State, "new", in.Project))
	assert.ErrorContains(t, CheckHetznerProject(in.State, "new", emptyProject()), "another Hetzner project")

	in.State.Project.SSHKeys = []int64{sshKeyID}
	assert.NoError(t, CheckHetznerProject(in.State, "new", emptyProject()), "it sees the borrowed key")
}
