package recipes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNodeRecipesHaveTheSameCommonFile(t *testing.T) {
	original, err := Tasks().ReadFile("tasks/kubernetes/base/common.sh")
	require.NoError(t, err)
	for _, task := range []string{"containerd", "kubeadm", "pod-network"} {
		copied, err := Tasks().ReadFile("tasks/kubernetes/" + task + "/common.sh")
		require.NoError(t, err)
		assert.Equal(t, string(original), string(copied), "copy base/common.sh to %s", task)
	}
}
