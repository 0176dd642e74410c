package changeset

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

func TestCostCountsOnlyTheClustersResources(t *testing.T) {
	in := newInput(t, fullSpec, edited(fullSpec, "cx23", "cx33", "size: 10", "size: 30"))
	withForeignServer(&in)
	in.Publication.Monthly = 6 * euro

	// Before: 4 for the server, 1 for its address, 1 for the volume, 3 for the floating IP and 6 for a balancer.
	assert.Equal(t, &Cost{Currency: "EUR", Before: 15 * euro, After: 20 * euro}, Compute(in).Cost)
}

func TestAServerWithoutAPriceIsMentioned(t *testing.T) {
	in := newInput(t, firewallSpec, firewallSpec)
	in.Project.Servers[0].Price = 0

	assertMentions(t, "Hetzner lists no price for cx23 in fsn1", Compute(in).Warnings)
}

func TestRequestEstimate(t *testing.T) {
	tests := []struct {
		name   string
		before string
		after  string
		needed int
	}{
		{name: "reading the project", before: webSpec, after: webSpec, needed: 12},
		{name: "a create", before: webSpec, after: edited(webSpec, "count: 2", "count: 3"), needed: 63},
		{name: "a delete", before: webSpec, after: edited(webSpec, "count: 2", "count: 1"), needed: 65},
		{name: "two resizes", before: webSpec, after: edited(webSpec, "cx23", "cx33"), needed: 82},
		{name: "every kind of resource", after: fullSpec, needed: 81},
	}
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			in := newInput(t, tc.before, tc.after)
			in.Project.RateLimit = inventory.RateLimit{Limit: 3600, Remaining: 370}

			wait := text.Duration(time.Duration(tc.needed-10) * time.Second)
			assert.Equal(t, &RequestEstimate{Needed: tc.needed, Available: 10, Wait: wait}, Compute(in).Requests)
		})
	}
}

func TestLeftoversAreWhatWasKeptOrCameOffTheServers(t *testing.T) {
	in := newInput(t, volumeSpec, volumeSpec)
	destroying(&in)
	in.Project.Volumes = append(in.Project.Volumes,
		inventory.Volume{Resource: inventory.Resource{ID: 77, Name: "pvc"}, Size: 20, Server: 1},
		inventory.Volume{Resource: inventory.Resource{ID: 78, Name: "unrelated"}, Size: 20},
	)
	destroy := Compute(in)
	in.Project.Servers = nil

	assert.Equal(t, Leftovers{
		Currency: "EUR",
		Monthly:  3 * euro,
		Count:    2,
		Items: []BilledResource{
			{Kind: inventory.KindVolume, Name: "shop-db-1-data", ID: 400, Monthly: euro, Note: "--delete-volumes deletes it"},
			{Kind: inventory.KindVolume, Name: "pvc", ID: 77, Monthly: 2 * euro, Note: "not the cluster's"},
		},
	}, FindLeftovers(destroy, testOwner(), in.Project))
}
