package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

func TestDoneMessage(t *testing.T) {
	for want, step := range map[string]Step{
		"created":    {Verb: VerbEnsure},
		"updated":    {Verb: VerbEnsure, Resource: cluster.Resource{ID: 1}},
		"deleted":    {Verb: VerbDelete},
		"kept":       {Verb: VerbRelabel, Labels: map[string]string{ownership.LabelKept: "true"}},
		"took":       {Verb: VerbAssign, ServerID: 1},
		"unassigned": {Verb: VerbAssign},
	} {
		step.Kind = inventory.KindFloatingIP
		step.Name = "front"
		assert.Equal(t, want+" floating IP front", step.DoneMessage())
	}
}

func TestServerWorkGetsTheIDsOfWhatSetupHasCreated(t *testing.T) {
	work := Compute(newInput(t, "", fullSpec)).Work
	var existing cluster.Resources
	for _, step := range work.Setup {
		step.ID = 42
		existing.Put(step.Resource)
	}
	original := work.Servers["a"]

	resolved := original.WithResolvedIDs(existing)

	assert.EqualValues(t, 42, resolved.Network.ID)
	assert.EqualValues(t, 42, resolved.FloatingIPs[0].ID)
	assert.EqualValues(t, 42, resolved.Create.Firewall.ID)
	assert.EqualValues(t, 42, resolved.Create.PlacementGroup.ID)
	assert.Zero(t, original.FloatingIPs[0].ID, "a stored change set is shared, and must not change")
	assert.Zero(t, original.Create.Firewall.ID)
}
