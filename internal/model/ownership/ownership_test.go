package ownership

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLabelsKeepWhatOthersAdded(t *testing.T) {
	owner := Owner{Cluster: "shop", UID: "u", Epoch: 2}
	present := map[string]string{"theirs": "1", "old": "1"}

	labels := owner.Labels(present, map[string]string{"old": "1"}, map[string]string{"new": "1"})

	assert.Equal(t, map[string]string{
		"theirs":          "1",
		"new":             "1",
		"slipway/cluster": "shop",
		"slipway/uid":     "u",
		"slipway/epoch":   "2",
	}, labels)
	assert.Contains(t, present, "old", "the argument is not changed")
}

func TestWhoMayWriteToAResource(t *testing.T) {
	owner := Owner{Cluster: "shop", UID: "u", Epoch: 2}
	labelsOf := func(clusterName, uid string, epoch int) map[string]string {
		return Owner{Cluster: clusterName, UID: uid, Epoch: epoch}.Labels(nil, nil, nil)
	}
	kept := func(labels map[string]string) map[string]string {
		labels[LabelKept] = "true"
		return labels
	}

	tests := []struct {
		name        string
		labels      map[string]string
		refusal     string
		isAdoptable bool
	}{
		{name: "its own", labels: labelsOf("shop", "u", 2), isAdoptable: true},
		{name: "its own from before a recovery", labels: labelsOf("shop", "u", 1), isAdoptable: true},
		{name: "recovered by another state", labels: labelsOf("shop", "u", 3), refusal: "newer state"},
		{name: "another state's", labels: labelsOf("shop", "v", 1), refusal: "other state (UID v)"},
		{name: "kept by a destroy", labels: kept(labelsOf("shop", "v", 1)), refusal: "other state", isAdoptable: true},
		{name: "another cluster's", labels: labelsOf("blog", "v", 1), refusal: "belongs to cluster blog"},
		{name: "kept for another cluster", labels: kept(labelsOf("blog", "v", 1)), refusal: "belongs to cluster blog"},
		{name: "nobody's", refusal: "not this cluster's", isAdoptable: true},
	}
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			err := owner.Check("server x", tc.labels)
			if tc.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tc.refusal)
			}
			assert.Equal(t, tc.isAdoptable, owner.CheckAdoptable("server x", tc.labels) == nil)
		})
	}
}

func TestAStateWithoutAUIDOwnsNothing(t *testing.T) {
	assert.False(t, Owner{Cluster: "shop"}.Owns(nil))
}
