package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const volumeSpec = `hetzner: {location: fsn1}
pools: {db: {count: 1, type: cx23, image: debian-12, tasks: [os], volumes: [{name: data, size: 10}]}}`

func deletingVolumes(in *Input) { in.DeleteVolumes = true }

func TestCreatingAndChangingVolumes(t *testing.T) {
	const changed = "change volume shop-db-1-data: "
	runCases(t, volumeSpec, []testCase{
		{
			name:  "no difference",
			check: func(t *testing.T, result Result) { assert.Empty(t, result.Work.Servers["db-1"].Volumes[0].Verb) },
		},
		{
			name:    "a new volume",
			isNew:   true,
			edits:   []string{"size: 10", "size: 10, mount: /srv"},
			changes: []string{created("db-1"), "create volume shop-db-1-data: 10 GB, ext4"},
			check: func(t *testing.T, result Result) {
				assert.Equal(t, VerbEnsure, result.Work.Servers["db-1"].Volumes[0].Verb)
			},
		},
		{
			name:    "a larger size",
			edits:   []string{"size: 10", "size: 20"},
			changes: []string{changed + "grow from 10 to 20 GB"},
		},
		{
			name:    "a smaller size",
			given:   []option{func(in *Input) { in.Project.Volumes[0].Size = 20 }},
			refusal: "cannot shrink",
		},
		{
			name:    "a new mount never formats it",
			edits:   []string{"size: 10", "size: 10, mount: /srv"},
			given:   []option{func(in *Input) { in.Project.Volumes[0].Format = "xfs" }},
			changes: []string{"change server shop-db-1: mounts: data at /srv"},
			warning: "never formats a volume that exists",
			check: func(t *testing.T, result Result) {
				assert.Equal(t, "xfs", result.Work.Servers["db-1"].Volumes[0].Volume.Format)
			},
		},
		{
			name:    "a new name",
			edits:   []string{"name: data", "name: rows, renamed_from: data"},
			changes: []string{"change volume shop-db-1-rows: rename from shop-db-1-data"},
		},
		{
			name:    "renamed by hand",
			given:   []option{func(in *Input) { in.Project.Volumes[0].Name = "by-hand" }},
			changes: []string{changed + "rename from by-hand"},
		},
		{
			name: "still named after the server's former name",
			given: []option{func(in *Input) {
				in.Project.Volumes[0].Name = "shop-old-data"
				in.Project.Volumes[0].Labels["slipway/server"] = "old"
				in.Records[0].Volumes[0].Name = "shop-old-data"
			}},
			changes: []string{changed + "rename from shop-old-data"},
		},
		{
			name:    "deleted by hand",
			given:   []option{func(in *Input) { in.Project.Volumes = nil }},
			changes: []string{"create volume shop-db-1-data: 10 GB; volume 400 no longer exists, and this one starts empty"},
		},
		{
			name:    "it follows a replaced server",
			given:   []option{replacing("db-1")},
			changes: []string{replaced("db-1"), changed + "attach it to db-1, with its data"},
		},
		{
			name:    "it cannot follow to another location",
			edits:   []string{"fsn1", "nbg1"},
			given:   []option{replacing("db-1")},
			refusal: "cannot follow db-1 to nbg1",
		},
		{
			name:    "attached to another server",
			given:   []option{withForeignServer, func(in *Input) { in.Project.Volumes[0].Server = foreignServerID }},
			refusal: "attached to server theirs",
		},
		{
			name:    "kept by an earlier destroy",
			given:   []option{func(in *Input) { markKept(&in.Project.Volumes[0].Resource) }},
			changes: []string{changed + "take it back into use"},
			check: func(t *testing.T, result Result) {
				assert.True(t, result.Work.Servers["db-1"].Volumes[0].AllowAdoption)
			},
		},
		{
			name:    "another cluster's volume of the same name",
			given:   []option{func(in *Input) { in.Project.Volumes[0].Labels = otherClusterLabels() }},
			refusal: "belongs to cluster blog",
		},
	})
}

func TestRemovingVolumes(t *testing.T) {
	dropVolume := []string{", volumes: [{name: data, size: 10}]", ""}
	twoServers := edited(volumeSpec, "count: 1", "count: 2")
	dropServer := []string{"count: 2", "count: 1"}
	const data = ": 10 GB, and all the data on it"

	runCases(t, volumeSpec, []testCase{
		{
			name:    "dropped from a server that stays",
			edits:   dropVolume,
			changes: []string{"delete volume shop-db-1-data" + data},
			steps:   []string{"delete volume shop-db-1-data"},
		},
		{name: "dropped outside the filter", edits: dropVolume, given: []option{selecting()}},
		{
			name:    "dropped and protected",
			edits:   dropVolume,
			given:   []option{func(in *Input) { in.Project.Volumes[0].Protected = true }},
			refusal: "has left the spec, but is protected",
		},
		{
			name:    "dropped and attached to someone else's server",
			edits:   dropVolume,
			given:   []option{withForeignServer, func(in *Input) { in.Project.Volumes[0].Server = foreignServerID }},
			warning: "still used by server theirs",
		},
		{
			name:  "kept by an earlier destroy and not wanted",
			edits: dropVolume,
			given: []option{func(in *Input) { markKept(&in.Project.Volumes[0].Resource) }},
			kept:  []string{"volume shop-db-1-data: --delete-volumes deletes it"},
		},
		{
			name:    "it outlives its server",
			before:  twoServers,
			edits:   dropServer,
			changes: []string{deleted("db-2", 2)},
			kept:    []string{"volume shop-db-2-data: --delete-volumes deletes it"},
		},
		{
			name:    "--delete-volumes",
			before:  twoServers,
			edits:   dropServer,
			given:   []option{deletingVolumes},
			changes: []string{deleted("db-2", 2), "delete volume shop-db-2-data" + data},
			steps:   []string{"delete volume shop-db-2-data"},
		},
		{
			name:    "--delete-volumes and protection",
			before:  edited(twoServers, "size: 10", "size: 10, protect: true"),
			edits:   dropServer,
			given:   []option{deletingVolumes},
			changes: []string{deleted("db-2", 2)},
			kept:    []string{"volume shop-db-2-data: it is protected"},
		},
	})
}
