package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

func TestAdopt(t *testing.T) {
	adopting := func(sources map[string]string) option {
		return func(in *Input) {
			withForeignServer(in)
			in.Operation = cluster.Adopt
			in.Adopt = sources
		}
	}
	theirsAsA := adopting(map[string]string{"a": "theirs"})
	const primaryIPs = "a primary IP"

	runCases(t, oneServerSpec, []testCase{
		{
			name:    "a server by its name",
			isNew:   true,
			given:   []option{theirsAsA},
			changes: []string{"adopt server theirs: as a; from then on destroy deletes it; rename it to shop-a"},
			warning: primaryIPs,
			check: func(t *testing.T, result Result) {
				assert.EqualValues(t, foreignServerID, result.Work.Servers["a"].AdoptID)
				assert.Equal(t, euro, result.Cost.After)
			},
		},
		{
			name:   "a server by its ID, with the volume that the spec names",
			before: volumeSpec,
			isNew:  true,
			given: []option{adopting(map[string]string{"db-1": "900"}), func(in *Input) {
				in.Project.Volumes = []inventory.Volume{
					{Resource: inventory.Resource{ID: 7, Name: "logs"}, Size: 10, Server: foreignServerID},
					{Resource: inventory.Resource{ID: 8, Name: "data"}, Size: 50, Server: foreignServerID},
				}
			}},
			changes: []string{
				"adopt server theirs: as db-1; from then on destroy deletes it; rename it to shop-db-1",
				"adopt volume data: as shop-db-1-data",
			},
			warning: primaryIPs,
			check: func(t *testing.T, result Result) {
				assert.Equal(t, 50, result.Work.Servers["db-1"].Volumes[0].Volume.Size, "its size stays")
			},
		},
		{
			name:    "an existing host",
			before:  hostsSpec,
			isNew:   true,
			given:   []option{adopting(nil), selecting("pi")},
			changes: []string{"adopt host pi: the existing host at pi.test; nothing is run on it"},
		},
		{name: "no such server", isNew: true, given: []option{adopting(nil)}, refusal: "name it as a=NAME"},
		{name: "in place of a server that exists", given: []option{theirsAsA}, refusal: "a has a server already"},
		{
			name:    "another cluster's server",
			isNew:   true,
			given:   []option{theirsAsA, func(in *Input) { in.Project.Servers[0].Labels = otherClusterLabels() }},
			refusal: "belongs to cluster blog",
		},
		{
			name:    "one server under two names",
			before:  webSpec,
			isNew:   true,
			given:   []option{adopting(map[string]string{"web-1": "theirs", "web-2": "theirs"})},
			refusal: "another of the cluster's servers",
		},
	})
}
