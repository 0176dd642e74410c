package helm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

func TestParseRefsExpandsListsAndSkipsEmptyDocuments(t *testing.T) {
	refs, err := parseRefs("default",
		"# Only a comment.",
		"{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}",
		"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: shop}}]}",
	)

	require.NoError(t, err)
	assert.Equal(t, []manifests.Ref{
		{Kind: "Job.batch", Namespace: "default", Name: "migrate"},
		{Kind: "Secret", Namespace: "shop", Name: "key"},
	}, refs)
	assert.True(t, manifests.RunsToCompletion(refs[0].Kind))
}
