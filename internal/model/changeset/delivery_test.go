package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

func TestANamespaceThatIsStillNeededIsNeverDeleted(t *testing.T) {
	namespace := manifests.Item{Ref: manifests.Ref{Kind: manifests.KindNamespace, Name: "shop"}}
	inside := manifests.Item{Ref: manifests.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "a"}}
	release := manifests.Item{Ref: manifests.Ref{Kind: manifests.KindRelease, Namespace: "default", Name: "base"}}
	previewOf := func(wanted ...manifests.Item) *builder {
		b := new(builder)
		b.Desired = &desired.Cluster{}
		b.Manifests = Manifests{Applied: []manifests.Item{namespace, inside}, Wanted: wanted}
		b.deliver()
		return b
	}

	refused := previewOf(inside).out.Refusals
	require.Len(t, refused, 1)
	assert.Contains(t, refused[0], "would delete ConfigMap shop/a")

	moved := previewOf(inside, release).out
	assert.Empty(t, moved.Refusals, "the new chart may have it")
	assert.Empty(t, moved.Work.Manifests.Remove)
	assert.Equal(t, []manifests.Item{inside, namespace}, previewOf(release).out.Work.Manifests.Remove)
}
