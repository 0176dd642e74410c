package converge

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestCompareLabels(t *testing.T) {
	wanted := []desired.Node{
		{Names: []string{"a", "shop-a"}, Labels: map[string]string{"z": "new", "same": "1", "empty": "", "blanked": ""}},
		{Names: []string{"b"}, Labels: map[string]string{"k": "v"}},
		{Names: []string{"c"}, Required: true},
		{Names: []string{"d"}, Labels: map[string]string{"k": "v"}},
	}
	live := map[string]map[string]string{
		"shop-a": {"z": "old", "same": "1", "blanked": "x", "other": "kept"},
		"d":      nil,
	}

	drift := CompareLabels(wanted, live)
	assert.Equal(t, LabelDrift{
		Changes: []LabelChange{
			{Node: "shop-a", Key: "blanked", Previous: new("x")},
			{Node: "shop-a", Key: "empty"},
			{Node: "shop-a", Key: "z", Value: "new", Previous: new("old")},
			{Node: "d", Key: "k", Value: "v"},
		},
		Count:          4,
		AbsentOptional: []string{"b"},
		AbsentRequired: []string{"c"},
	}, drift)
	assert.Equal(t, []LabelPatch{
		{Node: "shop-a", Labels: map[string]string{"blanked": "", "empty": "", "z": "new"}},
		{Node: "d", Labels: map[string]string{"k": "v"}},
	}, drift.Patches())
}

func TestTheLabelsStep(t *testing.T) {
	withNode := func(settings *desired.Kubernetes) { settings.Nodes = []desired.Node{{}} }
	for name, c := range map[string]struct {
		drift  LabelDrift
		second int
		state  State
		reason string
	}{
		"an optional node is absent": {LabelDrift{AbsentOptional: []string{"a"}}, 1, Passed, "nothing to change"},
		"a label was set":            {LabelDrift{Count: 1, Changes: []LabelChange{{Node: "a"}}}, 1, Passed, "set 1 label"},
		"the API is down":            {LabelDrift{Unknown: "no API"}, 299, Running, "no API"},
		"the API stays down":         {LabelDrift{Unknown: "no API"}, 300, Failed, "no API"},
		"required nodes are absent":  {LabelDrift{AbsentRequired: []string{"a", "b"}}, 1, Failed, "required nodes a, b;"},
	} {
		m := start(withNode)
		m.RecordLabels(c.drift, at(c.second))
		assert.Equal(t, c.state, m.Labels.State, name)
		assert.Contains(t, m.Labels.Reason, c.reason, name)
		assert.Equal(t, c.state == Failed, m.Ended(), name)
		assert.Len(t, m.Warnings, len(c.drift.AbsentOptional), name)
	}
}
