package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
)

func TestBuildingAnImage(t *testing.T) {
	// The spec's only server plays the builder.
	building := func(in *Input) {
		in.Operation = cluster.BuildImage
		in.Desired.ImageToBuild = "base"
	}
	const createImage = "create image base: from debian-12, on a cx23 that is deleted afterwards"
	runCases(t, oneServerSpec, []testCase{
		{
			name:    "the first build",
			isNew:   true,
			given:   []option{building},
			changes: []string{createImage},
			check: func(t *testing.T, result Result) {
				assert.NotNil(t, result.Work.Servers["a"].Create)
				assert.Equal(t, []TaskChange{{Task: "os", Operation: "install", Servers: []string{"a"}}}, result.Tasks)
			},
		},
		{
			name:    "after a terminated build",
			given:   []option{building, func(in *Input) { in.State.Roster = nil }},
			changes: []string{"delete server shop-a: left by an earlier build", createImage},
			check:   func(t *testing.T, result Result) { assert.EqualValues(t, 1, result.Work.Servers["a"].ReplaceID) },
		},
		{name: "a server has the builder's name", given: []option{building}, refusal: "rename the image"},
	})
}

func TestPruningImages(t *testing.T) {
	pruning := func(image string) option {
		return func(in *Input) {
			operation(cluster.PruneImages)(in)
			in.Subject = image
			in.KeepImages = 1
		}
	}
	older := goldenImage(1, "base")
	newer := goldenImage(2, "base")
	forArm := goldenImage(3, "base")
	forArm.Architecture = "arm"
	unfinished := goldenImage(4, "base")
	unfinished.Available = false
	failed := unfinished
	failed.Failed = true
	protected := older
	protected.Protected = true
	foreign := older
	foreign.Labels = otherClusterLabels()

	runCases(t, webSpec, []testCase{
		{
			name:    "the newest of each architecture stays",
			given:   []option{pruning(""), withImages(older, newer, forArm, unfinished)},
			changes: []string{"delete image base/1: built 1970-01-01 00:01 UTC"},
			steps:   []string{"delete image base/1"},
		},
		{
			name:    "a failed build does not count",
			given:   []option{pruning("base"), withImages(older, failed)},
			changes: []string{"delete image base/4: built 1970-01-01 00:04 UTC"},
			steps:   []string{"delete image base/4"},
		},
		{name: "only the named image", given: []option{pruning("db"), withImages(older, newer, goldenImage(5, "db"))}},
		{name: "a protected build", given: []option{pruning(""), withImages(protected, newer)}, warning: "is protected"},
		{name: "another cluster's build", given: []option{pruning(""), withImages(foreign, newer)}},
		{name: "an unknown name", given: []option{pruning("db"), withImages(older)}, refusal: `has no image "db"`},
	})
}

func TestListingShowsTheClustersImagesAndFloatingIPs(t *testing.T) {
	in := newInput(t, floatingIPSpec, floatingIPSpec)
	image := goldenImage(10, "base")
	image.Labels[ownership.LabelTaskPrefix+"os"] = "content"
	withImages(image)(&in)
	in.Project.Servers[1].ImageID = image.ID
	operation(cluster.List)(&in)

	listing := Compute(in).Work.Listing

	assert.Equal(t, []Image{{
		Name:         "base",
		ID:           10,
		Architecture: "x86",
		Available:    true,
		Created:      image.Created,
		Size:         2,
		Monthly:      euro / 50,
		Tasks:        []string{"os"},
		Servers:      []string{"web-2"},
	}}, listing.Images)
	assert.Equal(t, []FloatingIP{
		{Name: "front", ID: firstFloatingIPID, Address: "198.51.100.1", Location: "fsn1", Server: "web-1"},
	}, listing.FloatingIPs)
}
