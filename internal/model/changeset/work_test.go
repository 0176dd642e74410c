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
		"assigned":   {Verb: VerbAssign, ServerID: 1},
		"unassigned": {Verb: VerbAssign},
	} {
		step.Kind = inventory.KindFloatingIP
		step.Name = "front"
		assert.Equal(t, want+" floating IP front", step.DoneMessage())
	}
}

func TestOnlyStepsThatUseAResourceNeedItToExist(t *testing.T) {
	for verb, want := range map[Verb]bool{
		VerbEnsure: true, VerbAssign: true, VerbRoute: true, VerbDelete: false, VerbDetach: false, VerbRelabel: false,
	} {
		assert.Equal(t, want, Step{Verb: verb}.NeedsResource(), verb)
	}
}

func TestRemovalsAreNumberedAfterSetupSteps(t *testing.T) {
	work := Work{Setup: []Step{{Verb: VerbEnsure}}, Removals: []Step{{Verb: VerbDetach}, {Verb: VerbDelete}}}

	assert.Equal(t, VerbEnsure, work.StepAt(0).Verb)
	assert.Equal(t, VerbDetach, work.StepAt(1).Verb)
	assert.Equal(t, VerbDelete, work.StepAt(2).Verb)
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
