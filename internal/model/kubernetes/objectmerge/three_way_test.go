package objectmerge

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func podWith(t *testing.T, containers string) *unstructured.Unstructured {
	t.Helper()
	pod := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, spec: {containers: ["+containers+"]}}"), pod))
	return pod
}

func TestOnlyAListWithDuplicateKeysIsReplacedAsAWhole(t *testing.T) {
	const once = "{name: main, env: [{name: A, value: b}]}"
	const twice = "{name: main, env: [{name: A, value: a}, {name: A, value: b}]}"
	const other = "{name: other, env: [{name: B}]}"
	const injected = "{name: other, env: [{name: B}, {name: INJECTED}]}"

	for name, c := range map[string]struct{ original, wanted, live, want string }{
		"a duplicate comes":              {once, twice, once, twice},
		"a duplicate goes":               {twice, once, twice, once},
		"a duplicate has gone already":   {twice, once, once, once},
		"its container has been removed": {twice + "," + other, once + "," + other, other, once + "," + other},
		"another container keeps its variables": {
			twice + "," + other, once + "," + other, twice + "," + injected, once + "," + injected,
		},
	} {
		merged, err := ThreeWay(podWith(t, c.original), podWith(t, c.wanted), podWith(t, c.live))
		require.NoError(t, err, name)
		assert.Equal(t, podWith(t, c.want), merged, name)
	}
	assert.True(t, HasDuplicateKeys(podWith(t, other+","+twice)))
	assert.False(t, HasDuplicateKeys(podWith(t, other+","+once)))
}

func TestAMalformedObjectIsNotQuoted(t *testing.T) {
	live := podWith(t, "{name: main}")
	_, err := ThreeWay(live, podWith(t, "{args: [hunter22]}"), live)
	assert.Equal(t, ErrMerge, err)
}
