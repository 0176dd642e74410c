package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// refreshed returns an unchanged spec whose hosts show what the state has, and what the first of them shows.
func refreshed(t *testing.T) (Input, *Refresh) {
	t.Helper()
	in := applying(t, web, web)
	in.State.Marks = ownership.History{"100-a"}
	for i := range in.Known {
		known := &in.Known[i]
		known.Rests, known.PublicIP, known.Entries[0].Origin.Plan = true, "192.0.2.1", "p"
		markers := ledger.Traces{Claimed: true, Tasks: []ledger.Trace{{Task: "os", Content: known.Entries[0].Content}}}
		known.Refresh = &Refresh{Traces: markers, Owner: "u", Mark: "100-a", HostKey: "key", Pinned: "key"}
	}
	return in, in.Known[0].Refresh
}

func TestOnlyAHostThatAgreesWithTheStateIsLeftAsleep(t *testing.T) {
	in, _ := refreshed(t)
	result := Of(in)
	assert.True(t, result.Empty())
	assert.Equal(t, 2, result.Work.Resting.Len())

	in, first := refreshed(t)
	*first = Refresh{Fault: "connection refused"}
	result = Of(in)
	assert.Equal(t, []string{"web-1"}, result.Unreachable)
	assert.Empty(t, result.Refusals)
	assert.False(t, result.Work.Resting.Has(0))
	assert.True(t, result.Work.Resting.Has(1))
}

func TestALostMarkerInstallsNothingAgain(t *testing.T) {
	in, first := refreshed(t)
	first.Traces = ledger.Traces{}
	result := Of(in)
	require.Len(t, result.Tasks, 1)
	assert.Equal(t, Probe, result.Tasks[0].Operation)
	assert.Equal(t, []ledger.Trace{{Task: "os"}}, result.Work.Orders["web-1"].Markers)

	in, first = refreshed(t)
	first.Traces, in.Force = ledger.Traces{}, true
	result = Of(in)
	assert.Empty(t, result.Tasks)
	assert.Equal(t, []string{"os"}, result.Work.Orders["web-1"].Remark)
}

func TestAnUnknownMarkRefusesEveryOperation(t *testing.T) {
	in, first := refreshed(t)
	first.Mark = "200-b"
	result := Of(in)
	assert.ErrorContains(t, result.Err(), "overtaken this one: web-1")

	for _, operation := range []cluster.Operation{cluster.Apply, cluster.Destroy, cluster.Move, cluster.Prune} {
		in, _ := refreshed(t)
		labels := owner().Labels(nil, nil, map[string]string{ownership.LabelMark: "200-b"})
		in.Operation, in.Force, in.Project.Marks = operation, true, []inventory.PlacementGroup{{Resource: inventory.Resource{Labels: labels}}}
		result := Of(in)
		assert.ErrorContains(t, result.Err(), "overtaken this one: the Hetzner project", operation)
		assert.Empty(t, result.Changes, operation)
	}
}

func TestAnotherStatesClusterIsNeitherAppliedNorDestroyed(t *testing.T) {
	in, first := refreshed(t)
	first.Owner = "another"
	assert.Contains(t, Of(in).Work.Foreign, "with other state (UID another)")

	in = Input{Operation: cluster.Destroy, Whole: true, Force: true, Project: in.Project}
	in.State.Cluster = "shop"
	result := Of(in)
	assert.ErrorContains(t, result.Err(), "with other state (UID u)")
}

func TestAnApprovalCoversTheHostKeysThatItsPlanShowed(t *testing.T) {
	showing := func(fingerprint string) *Preview {
		in, first := refreshed(t)
		first.NewKeys = []HostKey{{Server: "web-1", Fingerprint: fingerprint}}
		result := Of(in)
		return &result.Preview
	}
	assert.Empty(t, showing("one").ChangedKeys(showing("one")))
	assert.Equal(t, []string{"web-1"}, showing("two").ChangedKeys(showing("one")))
}
