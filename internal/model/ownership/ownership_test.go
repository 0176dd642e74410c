package ownership

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLabelsKeepWhatOthersAdded(t *testing.T) {
	owner := Owner{Cluster: "shop", UID: "u", Epoch: 2}
	labels := owner.Labels(map[string]string{"theirs": "1", "old": "1"}, map[string]string{"old": "1"}, map[string]string{"new": "1"})
	assert.Equal(t, map[string]string{"theirs": "1", "new": "1", "slipway/cluster": "shop", "slipway/uid": "u", "slipway/epoch": "2"}, labels)

	assert.NoError(t, owner.Check("x", labels))
	assert.NoError(t, Owner{Cluster: "shop", UID: "u", Epoch: 3}.Check("x", labels))
	assert.ErrorContains(t, Owner{Cluster: "shop", UID: "u", Epoch: 1}.Check("x", labels), "newer state")
	assert.ErrorContains(t, Owner{Cluster: "shop", UID: "v"}.Check("x", labels), "other state")
	assert.ErrorContains(t, Owner{Cluster: "blog", UID: "v"}.Check("x", labels), "belongs to cluster shop")
	assert.ErrorContains(t, Owner{Cluster: "blog"}.Check("x", nil), "not this cluster's")
}
