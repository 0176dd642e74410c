package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

const placementSpec = `hetzner: {location: fsn1}
pools: {web: {count: 2, placement_group: g, type: cx23, image: debian-12, tasks: [os]}}`

func TestPlacementGroups(t *testing.T) {
	leaveGroup := []string{"placement_group: g, ", ""}
	runCases(t, placementSpec, []testCase{
		{name: "no difference"},
		{
			name:    "a new cluster",
			isNew:   true,
			changes: []string{"create placement group shop-g-1: spread", created("web-1"), created("web-2")},
			steps:   []string{"ensure placement group shop-g-1"},
		},
		{
			name:    "running servers are not moved into a group",
			before:  webSpec,
			edits:   []string{"type:", "placement_group: g, type:"},
			warning: "a running server is never moved",
		},
		{name: "a group stays while it has members", edits: leaveGroup},
		{
			name:    "a group goes with its last member",
			edits:   leaveGroup,
			given:   []option{replacing("web-1", "web-2")},
			changes: []string{replaced("web-1"), replaced("web-2"), "delete placement group shop-g-1"},
			steps:   []string{"delete placement group shop-g-1"},
		},
		{
			name:    "someone else's group of the same name",
			given:   []option{func(in *Input) { in.Project.PlacementGroups[0].Labels = nil }},
			refusal: "is not this cluster's",
		},
	})
}

func TestNewServersFillTheShardsInOrder(t *testing.T) {
	in := newInput(t, edited(placementSpec, "count: 2", "count: 11"), edited(placementSpec, "count: 2", "count: 22"))
	// A server has left the first shard, so that has room for one more.
	in.Project.PlacementGroups = []inventory.PlacementGroup{
		{Resource: ownResource(301, "g-1"), Servers: []int64{1, 2, 3, 4, 5, 6, 7, 8, 9}},
		{Resource: ownResource(302, "g-2"), Servers: []int64{10, 11}},
	}
	for _, group := range in.Project.PlacementGroups {
		for _, id := range group.Servers {
			in.Project.Servers[id-1].PlacementGroup = group.ID
		}
	}

	result := Compute(in)

	added := map[string]int{}
	for _, work := range result.Work.Servers {
		if work.Create != nil {
			added[work.Create.PlacementGroup.Name]++
		}
	}
	assert.Equal(t, map[string]int{"shop-g-1": 1, "shop-g-2": 8, "shop-g-3": 2}, added)
	assert.Empty(t, result.DescribeChanges(func(c Change) bool { return c.Action != Create }))
}
