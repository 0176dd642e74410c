package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/cluster"
)

// folder saves empty snapshots, which are only their checksum.
type folder struct {
	t   *testing.T
	dir string
	key *age.X25519Identity
}

func newFolder(t *testing.T) folder {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	return folder{t: t, dir: t.TempDir(), key: key}
}

func (f folder) store(uid string) Store {
	return Store{Folder: LocalFolder(f.dir), Cluster: "shop", UID: uid}
}

func (f folder) save(ctx context.Context, uid string, day int) (cluster.Backup, error) {
	sum := sha256.Sum256(nil)
	now := time.Date(2030, 1, day, 0, 0, 0, 0, time.UTC)
	return f.store(uid).Save(ctx, now, bytes.NewReader(sum[:]), []byte("pki"), []age.Recipient{f.key.Recipient()})
}

func (f folder) mustSave(uid string, day int) cluster.Backup {
	f.t.Helper()
	backup, err := f.save(f.t.Context(), uid, day)
	require.NoError(f.t, err)
	return backup
}

func (f folder) files() (names []string) {
	entries, err := os.ReadDir(f.dir)
	require.NoError(f.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestOnlyTheOwnUIDsBackupsArePruned(t *testing.T) {
	f := newFolder(t)
	withUID := f.mustSave("x", 1)
	withoutUID := cluster.Backup{Name: "shop-20300101T000000.000Z", TakenAt: withUID.TakenAt, Size: withUID.Size}
	for _, suffix := range []string{snapshotSuffix, pkiSuffix} {
		require.NoError(t, os.Rename(filepath.Join(f.dir, withUID.Name+suffix), filepath.Join(f.dir, withoutUID.Name+suffix)))
	}
	earlier := f.mustSave("an-earlier", 2)
	pruned := f.mustSave("the-own", 3)
	own := f.mustSave("the-own", 5)
	later := f.mustSave("a-later", 6)
	for _, name := range []string{earlier.Name, pruned.Name} {
		require.NoError(t, os.WriteFile(filepath.Join(f.dir, name+snapshotSuffix+partSuffix), nil, 0o600))
	}

	store := f.store("the-own")
	require.NoError(t, store.Prune(t.Context(), 1))
	kept, err := store.Backups()
	require.NoError(t, err)
	assert.Equal(t, []cluster.Backup{later, own, earlier, withoutUID}, kept)
	assert.Len(t, f.files(), 4*2+1, "another UID's unfinished file stays too")
	for _, backup := range kept {
		snapshot, err := store.OpenSnapshot(backup.Name, []age.Identity{f.key})
		require.NoError(t, err)
		_, err = io.ReadAll(snapshot)
		require.NoError(t, errors.Join(err, snapshot.Close()))
	}

	newest, _ := cluster.NewestBackup(kept, "the-own")
	assert.Equal(t, own, newest)
	newest, _ = cluster.NewestBackup(kept, "a-new")
	assert.Equal(t, withoutUID, newest)
	_, found := cluster.NewestBackup(kept[:3], "a-new")
	assert.False(t, found)
}

func TestAWorkerThatLostItsWorkNeitherSavesNorPrunes(t *testing.T) {
	f := newFolder(t)
	f.mustSave("u", 1)
	f.mustSave("u", 2)
	before := f.files()
	lost := errors.New("lost")
	lostAfter := func(checks int) context.Context {
		return fence.WithCheck(t.Context(), func(context.Context) error {
			checks--
			if checks < 0 {
				return lost
			}
			return nil
		})
	}
	// Each of the two files is checked before it is made, and before it gets its name.
	for checks := range 4 {
		_, err := f.save(lostAfter(checks), "u", 3)
		require.ErrorIs(t, err, lost)
		assert.Equal(t, before, f.files())
	}
	require.ErrorIs(t, f.store("u").Prune(lostAfter(0), 1), lost)
	assert.Equal(t, before, f.files())
}
