package helm

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

func TestLaterValuesOverrideEarlierOnesAndSecretsOverrideAll(t *testing.T) {
	values, err := mergeValues(manifests.Release{
		Values: []json.RawMessage{
			[]byte(`{"db": {"host": "a", "port": 1, "password": "plain"}, "hosts": ["a", "b"], "probe": {"path": "/"}}`),
			[]byte(`{"db": {"host": "b"}, "hosts": ["c"], "probe": null}`),
		},
		Secrets: []manifests.SecretValue{{Path: []string{"db", "password"}, Value: "secret"}},
	})
	require.NoError(t, err)

	encoded, err := json.Marshal(values)
	require.NoError(t, err)
	const want = `{"db": {"host": "b", "port": 1, "password": "secret"}, "hosts": ["c"], "probe": null}`
	assert.JSONEq(t, want, string(encoded))
}
