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
func refreshed(t *testing.T) (Input, *HostObservation) {
	t.Helper()
	in := applying(t, web, web)
	in.State.Marks = ownership.MarkHistory{"100-a"}
	for i := range in.Records {
		known := &in.Records[i]
		known.UpToDate, known.PublicIP, known.Entries[0].Origin.Desired = true, "192.0.2.1", "p"
		markers := ledger.HostMarkers{Claimed: true, Tasks: []ledger.Marker{{Task: "os", Content: known.Entries[0].Content}}}
		known.Observed = &HostObservation{HostMarkers: markers, Owner: "u", Mark: "100-a", HostKey: "key", PinnedKey: "key"}
	}
	return in, in.Records[0].Observed
}

func TestOnlyAHostThatAgreesWithTheStateIsLeftAsleep(t *testing.T) {
	in, _ := refreshed(t)
	result := Compute(in)
	assert.True(t, result.IsEmpty())
	assert.Equal(t, 2, result.Work.UpToDate.Len())

	in, first := refreshed(t)
	*first = HostObservation{Error: "connection refused"}
	result = Compute(in)
	assert.Equal(t, []string{"web-1"}, result.Unreachable)
	assert.Empty(t, result.Refusals)
	assert.False(t, result.Work.UpToDate.Has(0))
	assert.True(t, result.Work.UpToDate.Has(1))
}

func TestALostMarkerInstallsNothingAgain(t *testing.T) {
	in, first := refreshed(t)
	first.HostMarkers = ledger.HostMarkers{}
	result := Compute(in)
	require.Len(t, result.Tasks, 1)
	assert.Equal(t, ProbeOperation, result.Tasks[0].Operation)
	assert.Equal(t, []ledger.Marker{{Task: "os"}}, result.Work.Servers["web-1"].Markers)

	in, first = refreshed(t)
	first.HostMarkers, in.Force = ledger.HostMarkers{}, true
	result = Compute(in)
	assert.Empty(t, result.Tasks)
	assert.Equal(t, []string{"os"}, result.Work.Servers["web-1"].RewriteMarkers)
}

func TestAnUnknownMarkRefusesEveryOperation(t *testing.T) {
	in, first := refreshed(t)
	first.Mark = "200-b"
	result := Compute(in)
	assert.ErrorContains(t, result.Err(), "overtaken this one: web-1")

	for _, operation := range []cluster.Operation{cluster.Apply, cluster.Destroy, cluster.MoveFloatingIP, cluster.PruneImages} {
		in, _ := refreshed(t)
		labels := owner().Labels(nil, nil, map[string]string{ownership.LabelMark: "200-b"})
		in.Operation, in.Force, in.Project.StateMarks = operation, true, []inventory.PlacementGroup{{Resource: inventory.Resource{Labels: labels}}}
		result := Compute(in)
		assert.ErrorContains(t, result.Err(), "overtaken this one: the Hetzner project", operation)
		assert.Empty(t, result.Changes, operation)
	}
}

func TestAnotherStatesClusterIsNeitherAppliedNorDestroyed(t *testing.T) {
	in, first := refreshed(t)
	first.Owner = "another"
	assert.Contains(t, Compute(in).Work.ForeignStateRefusal, "with other state (UID another)")

	in = Input{Operation: cluster.Destroy, WholeCluster: true, Force: true, Project: in.Project}
	in.State.Cluster = "shop"
	result := Compute(in)
	assert.ErrorContains(t, result.Err(), "with other state (UID u)")
}

func TestAnApprovalCoversTheHostKeysThatItsPlanShowed(t *testing.T) {
	showing := func(fingerprint string) *ChangeSet {
		in, first := refreshed(t)
		first.NewKeys = []HostKey{{Server: "web-1", Fingerprint: fingerprint}}
		result := Compute(in)
		return &result.ChangeSet
	}
	assert.Empty(t, showing("one").ChangedHostKeys(showing("one")))
	assert.Equal(t, []string{"web-1"}, showing("two").ChangedHostKeys(showing("one")))
}
