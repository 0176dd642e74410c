package export

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKubeconfigIsPrivateAndOverwritesOnlyWithForce(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".kube", "config")
	assertContent := func(expected string) {
		t.Helper()
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, expected, string(content))
	}

	require.NoError(t, saveKubeconfig([]byte("first"), KubeconfigOptions{Path: path}))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	assert.ErrorContains(t, saveKubeconfig([]byte("second"), KubeconfigOptions{Path: path}), "add --merge")
	assert.ErrorContains(t, saveKubeconfig([]byte("second"), KubeconfigOptions{Path: path, Merge: true}), "left as it is")
	assertContent("first")

	require.NoError(t, saveKubeconfig([]byte("second"), KubeconfigOptions{Path: path, Force: true}))
	assertContent("second")
}
