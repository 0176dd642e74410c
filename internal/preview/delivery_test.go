package preview

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/delivery"
	"github.com/slipway/slipway/internal/plan"
)

func TestANamespaceThatIsStillNeededIsNeverDeleted(t *testing.T) {
	namespace := delivery.Item{Ref: delivery.Ref{Kind: delivery.KindNamespace, Name: "shop"}}
	inside := delivery.Item{Ref: delivery.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "a"}}
	release := delivery.Item{Ref: delivery.Ref{Kind: delivery.KindRelease, Namespace: "default", Name: "base"}}
	previewOf := func(wanted ...delivery.Item) *builder {
		b := new(builder)
		b.Plan = &plan.Plan{}
		b.Delivery = Delivery{Applied: []delivery.Item{namespace, inside}, Wanted: wanted}
		b.deliver()
		return b
	}

	refused := previewOf(inside).out.Refusals
	require.Len(t, refused, 1)
	assert.Contains(t, refused[0], "would delete ConfigMap shop/a")

	moved := previewOf(inside, release).out
	assert.Empty(t, moved.Refusals, "the new chart may have it")
	assert.Empty(t, moved.Work.Delivery.Remove)
	assert.Equal(t, []delivery.Item{inside, namespace}, previewOf(release).out.Work.Delivery.Remove)
}
