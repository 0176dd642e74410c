package session

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/service/settings"
)

func TestOnlyAnExternalTemporalUsesTheKeyFile(t *testing.T) {
	s := settings.Settings{StateDir: filepath.Join(t.TempDir(), "state"), KeyFile: "/etc/slipway/key.txt"}
	path, err := KeyPath(s)
	require.NoError(t, err)
	assert.Equal(t, s.StateDir, filepath.Dir(path))

	s.Temporal.Address = "127.0.0.1:7233"
	path, err = KeyPath(s)
	require.NoError(t, err)
	assert.Equal(t, s.KeyFile, path)
}

func TestAKeyIsRightIfItDecryptsAnyCluster(t *testing.T) {
	newKeyAndSample := func() (seal.Key, seal.Sealed) {
		key, err := seal.NewKey()
		require.NoError(t, err)
		sample, err := key.Recipient().Seal([]byte("secret"))
		require.NoError(t, err)
		return key, sample
	}
	key, ours := newKeyAndSample()
	_, theirs := newKeyAndSample()

	assert.True(t, isRightKey(key, nil))
	assert.True(t, isRightKey(key, []seal.Sealed{theirs, ours}))
	assert.False(t, isRightKey(key, []seal.Sealed{theirs}))
}
