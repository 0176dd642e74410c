package kubeconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func config(current, user string) []byte {
	return fmt.Appendf(nil, `{current-context: %q,
contexts: [{name: shop, context: {cluster: shop, user: me}}, {name: other, context: {cluster: shop, user: other}}, {name: broken, context: {cluster: none}}],
clusters: [{name: shop, cluster: {server: "https://127.0.0.1:1"}}], users: [{name: me, user: %s}, {name: other, user: {token: others-secret}}]}`, current, user)
}

func TestAPackedKubeconfigStandsAlone(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte("my-secret\n"), 0o600))
	packed, err := Pack(config("other", "{tokenFile: token}"), dir, "shop")
	require.NoError(t, err)
	assert.NotContains(t, packed, "others-secret")
	require.NoError(t, os.RemoveAll(dir))

	client, err := Unpack([]byte(packed), Options{Server: "https://127.0.0.1:2"})
	require.NoError(t, err)
	assert.Equal(t, []string{"my-secret", "https://127.0.0.1:2"}, []string{client.BearerToken, client.Host})
}

func TestProblemsQuoteNoSecret(t *testing.T) {
	for want, content := range map[string][]byte{
		"this is not a kubeconfig":                []byte("users: [my-secret"),
		"with clusters, users and contexts":       nil,
		"one of broken, other, shop":              config("", "{token: my-secret}"),
		`no context "shpo"; did you mean "shop"?`: config("shpo", "{token: my-secret}"),
		"lacks the server or the user":            config("broken", "{token: my-secret}"),
		"names a file that cannot be read":        config("shop", "{client-key: missing}"),
		`by the auth-provider "oidc"`:             config("shop", "{auth-provider: {name: oidc, config: {id-token: my-secret}}}"),
		"certificates cannot be used":             config("shop", "{client-certificate-data: bXktc2VjcmV0, client-key-data: bXktc2VjcmV0}"),
	} {
		_, err := Pack(content, t.TempDir(), "")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestAWorkerReadsNoFileAndRunsNothingUnasked(t *testing.T) {
	_, err := Unpack(config("shop", "{tokenFile: token}"), Options{})
	assert.ErrorContains(t, err, "names files, which a worker does not read")
	plugin := config("shop", "{exec: {apiVersion: client.authentication.k8s.io/v1, command: login}}")
	_, err = Unpack(plugin, Options{NoExec: "which is not allowed"})
	assert.EqualError(t, err, "the kubeconfig runs the program login to log in, which is not allowed")
	_, err = Unpack(plugin, Options{})
	assert.NoError(t, err)
}
