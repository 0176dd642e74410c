package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// fullSpec has every kind of shared resource.
const fullSpec = `hetzner: {location: fsn1, network: 10.0.0.0/16, firewall: [{port: 22}]}
floating_ips: {front: {server: a}}
servers: {a: {type: cx23, image: debian-12, placement_group: g, tasks: [os], volumes: [{name: d, size: 10}]}}`

func TestDestroyDeletesInTheOrderThatHetznerNeeds(t *testing.T) {
	in := newInput(t, fullSpec, fullSpec)
	destroying(&in)
	withImages(goldenImage(10, "base"))(&in)
	in.Project.SSHKeys = append(in.Project.SSHKeys, inventory.SSHKey{Resource: ownResource(601, "key")})
	in.DeleteVolumes = true
	in.DeleteImages = true

	result := Compute(in)

	assert.Equal(t, deleted("a", 1), changeLines(result)[0])
	assert.Equal(t, []string{
		"delete floating IP shop-front",
		"delete volume shop-a-d",
		"delete firewall shop-default",
		"delete placement group shop-g-1",
		"delete " + networkName,
		"delete image base/10",
		"delete ssh key shop-key",
	}, stepLines(result))
	assert.True(t, result.Work.Removals[6].SkipAfterFailure, "the key stays while anything else is left")
	assert.Zero(t, result.Cost.After)
}

func TestWhatADestroyLeaves(t *testing.T) {
	protectedImage := goldenImage(10, "base")
	protectedImage.Protected = true
	runCases(t, oneServerSpec, []testCase{
		{
			name:    "volumes and images, for the next cluster of this name",
			before:  volumeSpec,
			given:   []option{destroying, withImages(goldenImage(10, "base"))},
			changes: []string{deleted("db-1", 1)},
			steps:   []string{"relabel volume shop-db-1-data", "relabel image base/10"},
			kept: []string{
				"volume shop-db-1-data: --delete-volumes deletes it",
				"image base/10: --delete-images deletes it",
			},
			check: func(t *testing.T, result Result) {
				assert.Equal(t, map[string]string{ownership.LabelKept: "true"}, result.Work.Removals[0].Labels)
			},
		},
		{
			name:    "a protected image",
			given:   []option{destroying, withImages(protectedImage), func(in *Input) { in.DeleteImages = true }},
			changes: []string{deleted("a", 1)},
			steps:   []string{"relabel image base/10"},
			kept:    []string{"image base/10: it is protected"},
		},
		{
			name:    "an address whose protection is only in the spec so far",
			before:  floatingIPSpec,
			given:   []option{destroying, func(in *Input) { in.ProtectedInSpec = []string{"shop-front"} }},
			changes: []string{deleted("web-1", 1), deleted("web-2", 2)},
			steps:   []string{"relabel floating IP shop-front"},
			kept:    []string{"floating IP shop-front: it is protected"},
		},
		{
			name:   "a firewall that someone else's server uses",
			before: firewallSpec,
			given: []option{destroying, withForeignServer, func(in *Input) {
				in.Project.Firewalls[0].Servers = []int64{1, foreignServerID}
			}},
			changes: []string{deleted("a", 1)},
			blocker: "firewall shop-default is still used by server theirs",
		},
		{
			name: "someone else's volume on a server",
			given: []option{destroying, func(in *Input) {
				in.Project.Volumes = []inventory.Volume{{Resource: inventory.Resource{ID: 77, Name: "pvc"}, Server: 1}}
			}},
			changes: []string{deleted("a", 1) + "; it is shut down before that, since volumes are attached to it"},
			warning: "volume pvc is not the cluster's",
			check:   func(t *testing.T, result Result) { assert.Equal(t, []int64{77}, result.Work.ForeignAttachments) },
		},
		{
			name:    "all shared resources, under a filter",
			before:  fullSpec,
			given:   []option{destroying, selecting("a")},
			changes: []string{deleted("a", 1)},
			kept:    []string{"volume shop-a-d: --delete-volumes deletes it"},
		},
		{
			name:    "a protected server",
			given:   []option{destroying, func(in *Input) { in.Project.Servers[0].Protected = true }},
			refusal: "protected at Hetzner",
		},
	})
}
