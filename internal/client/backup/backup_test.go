package backup

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
)

func TestStore(t *testing.T) {
	dir := t.TempDir()
	store, start := Store{Folder: LocalFolder(filepath.Join(dir, "new")), Cluster: "shop", UID: "a-1"}, time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	data := bytes.Repeat([]byte("a secret "), 20_000)
	sum := sha256.Sum256(data)
	whole := append(data, sum[:]...)
	save := func(store Store, hours int, snapshot []byte) (cluster.Backup, error) {
		return store.Save(t.Context(), start.Add(time.Duration(hours)*time.Hour), bytes.NewReader(snapshot), []byte("pki"), []age.Recipient{key.Recipient()})
	}

	none, err := store.Backups()
	require.NoError(t, err)
	assert.Empty(t, none)
	_, err = save(store, 0, whole[:len(whole)-1])
	require.ErrorIs(t, err, ErrDamaged)
	files, err := store.List()
	require.NoError(t, err)
	assert.Empty(t, files, "nothing is left of a snapshot that broke off")

	var saved []cluster.Backup
	for hour := range 3 {
		backup, err := save(store, hour, whole)
		require.NoError(t, err)
		saved = append(saved, backup)
	}
	other := Store{Folder: store.Folder, Cluster: "shop-2", UID: "a-1"}
	_, err = save(other, -1, whole)
	require.NoError(t, err)
	require.NoError(t, store.Prune(t.Context(), 2))
	kept, err := store.Backups()
	require.NoError(t, err)
	assert.Equal(t, []cluster.Backup{saved[2], saved[1]}, kept)
	files, err = store.List()
	require.NoError(t, err)
	assert.Len(t, files, 3*2, "another cluster's backup stays")

	path := filepath.Join(dir, "new", saved[2].Name+".db.age")
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "a secret")
	read := func(name string, key age.Identity) ([]byte, error) {
		snapshot, err := store.OpenSnapshot(name, []age.Identity{key})
		if err != nil {
			return nil, err
		}
		defer snapshot.Close()
		return io.ReadAll(snapshot)
	}
	back, err := read(saved[2].Name, key)
	require.NoError(t, err)
	assert.Equal(t, whole, back)

	stranger, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	_, err = read(saved[2].Name, stranger)
	require.ErrorContains(t, err, "--identity")
	_, err = read("../"+saved[2].Name, key)
	require.ErrorContains(t, err, "not the name of a backup")
	require.NoError(t, os.Truncate(path, int64(len(stored)/2)))
	_, err = read(saved[2].Name, key)
	assert.Error(t, err)
}
