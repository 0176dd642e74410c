package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
)

func TestRecover(t *testing.T) {
	recovering := func(uid string) option {
		return func(in *Input) {
			withEmptyState(in)
			in.Operation = cluster.Recover
			in.RecoverUID = uid
		}
	}
	secondCluster := func(in *Input) { in.Project.Servers[1].Labels[ownership.LabelUID] = "v" }

	runCases(t, webSpec, []testCase{
		{
			name:    "everything is relabelled at a higher epoch",
			before:  volumeSpec,
			given:   []option{recovering(""), func(in *Input) { in.Project.Volumes[0].Labels[ownership.LabelEpoch] = "4" }},
			changes: []string{"adopt server shop-db-1", "adopt volume shop-db-1-data"},
			steps:   []string{"relabel server shop-db-1", "relabel volume shop-db-1-data"},
			check: func(t *testing.T, result Result) {
				assert.Equal(t, ownership.Owner{Cluster: "shop", UID: "u", Epoch: 5}, result.Work.RecoveredOwner)
				assert.EqualValues(t, 1, result.Work.Servers["db-1"].AdoptID)
				assert.EqualValues(t, firstVolumeID, result.Work.Servers["db-1"].Volumes[0].ID)
				assert.Equal(t, 6*euro, result.Cost.Before, "the cost is the recovered cluster's")
			},
		},
		{
			name:    "a server under its former name",
			before:  oneServerSpec,
			edits:   []string{"{a: {", "{b: {renamed_from: a, "},
			given:   []option{recovering("")},
			changes: []string{"adopt server shop-a"},
			steps:   []string{"relabel server shop-a"},
			check:   func(t *testing.T, result Result) { assert.EqualValues(t, 1, result.Work.Servers["b"].AdoptID) },
		},
		{
			name:    "a spec that differs from the project",
			before:  oneServerSpec,
			edits:   []string{"{a: {", "{b: {"},
			given:   []option{recovering("")},
			changes: []string{"adopt server shop-a: it is not in the spec, so the next plan offers to delete it"},
			steps:   []string{"relabel server shop-a"},
			warning: "b has no server in the project",
		},
		{
			name:    "existing hosts",
			before:  hostsSpec,
			given:   []option{recovering(""), withoutHetzner},
			changes: []string{"adopt host nas: read its markers at nas.test", "adopt host pi: read its markers at pi.test"},
		},
		{name: "two clusters of one name", given: []option{recovering(""), secondCluster}, refusal: "--uid: u, v"},
		{
			name:    "one of two clusters",
			given:   []option{recovering("v"), secondCluster},
			changes: []string{"adopt server shop-web-2"},
			steps:   []string{"relabel server shop-web-2"},
			warning: "web-1 has no server in the project",
		},
		{name: "an unknown UID", given: []option{recovering("x")}, refusal: "nothing in the project has the UID x"},
		{name: "an empty project", isNew: true, given: []option{recovering("")}, refusal: "holds nothing of cluster shop"},
		{
			name:    "into a state that has servers of its own",
			given:   []option{recovering(""), func(in *Input) { in.Records[0].HetznerID = 50 }},
			refusal: "recover into an empty state",
		},
	})
}

func TestARecoveryListsOnlyWhatTheSpecHas(t *testing.T) {
	want := &desired.Cluster{}
	assert.Len(t, listUnrecoverable(want), 2)

	want.Tasks = []desired.Task{{Params: []desired.Param{{Output: &desired.OutputRef{}}}}}
	assertMentions(t, "outputs", listUnrecoverable(want))
	want.Services = desired.Services{{Balancer: &desired.Balancer{Provider: desired.ProviderNginx}}}
	assertMentions(t, "nginx", listUnrecoverable(want))
	want.Kubernetes = &desired.Kubernetes{}
	assertMentions(t, "Kubernetes", listUnrecoverable(want))
}
