package statedir

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newDir(t *testing.T) Dir {
	t.Helper()
	dir, err := Open(filepath.Join(t.TempDir(), "state"))
	require.NoError(t, err)
	return dir
}

// usedDir returns a directory as a server leaves it. Its database is a file with the given content.
func usedDir(t *testing.T, database string) Dir {
	t.Helper()
	dir := newDir(t)
	_, err := dir.Key()
	require.NoError(t, err)
	require.NoError(t, dir.write(databaseFile, []byte(database)))
	require.NoError(t, dir.WriteEndpoint(Endpoint{Port: 7233}))
	return dir
}

func contentOf(t *testing.T, dir Dir, name string) string {
	t.Helper()
	content, err := dir.read(name)
	require.NoError(t, err)
	return string(content)
}

func TestOpenClosesOnlyADedicatedFolderToOthers(t *testing.T) {
	for entry, want := range map[string]fs.FileMode{"temporal.db-wal": 0o700, "lost+found": 0o700, "notes.txt": 0o755} {
		path := t.TempDir()
		require.NoError(t, os.Chmod(path, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(path, entry), nil, 0o600))

		_, err := Open(path)
		require.NoError(t, err)
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), entry)
	}
}

func TestOpenRefusesAnUnknownFormat(t *testing.T) {
	for format, want := range map[string]string{"2\n": "written by a newer Slipway", "?": "is damaged; delete it"} {
		dir := newDir(t)
		require.NoError(t, dir.write(formatFile, []byte(format)))
		_, err := Open(string(dir))
		assert.ErrorContains(t, err, want)
	}
}

func TestConcurrentCallersGetTheSameNewKey(t *testing.T) {
	dir := newDir(t)
	keys := make([]string, 8)
	var callers sync.WaitGroup
	for i := range keys {
		callers.Go(func() {
			key, err := dir.Key()
			assert.NoError(t, err)
			keys[i] = string(key.File())
		})
	}
	callers.Wait()

	for _, key := range keys {
		assert.Equal(t, keys[0], key)
	}
}

func TestLostFilesAreReportedAndNotCreatedAgain(t *testing.T) {
	truncate := func(path string) error { return os.Truncate(path, 0) }
	overwrite := func(path string) error { return os.WriteFile(path, []byte("a-secret-line"), 0o600) }
	for name, c := range map[string]struct {
		file   string
		damage func(path string) error
		want   string
	}{
		"no database":       {databaseFile, os.Remove, "is missing, although this state directory has been used"},
		"an empty database": {databaseFile, truncate, "is damaged: it is empty"},
		"no key":            {keyFile, os.Remove, "are sealed, is missing"},
		"a damaged key":     {keyFile, overwrite, "is damaged (it is not an age key)"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := usedDir(t, "data")
			require.NoError(t, dir.CheckFiles())
			require.NoError(t, c.damage(dir.path(c.file)))

			for range 2 {
				var damage *DamageError
				require.ErrorAs(t, dir.CheckFiles(), &damage)
				assert.Contains(t, damage.Message, c.want)
				assert.Contains(t, damage.Message, "\n  slipway server restore BACKUP --force --state-dir ")
				assert.NotContains(t, damage.Message, "a-secret-line")
			}

			_, err := dir.Reset()
			require.NoError(t, err)
			assert.NoError(t, dir.CheckFiles(), "a reset directory counts as new")
		})
	}
}

func TestRotateKey(t *testing.T) {
	dir := usedDir(t, "data")
	before, err := dir.Key()
	require.NoError(t, err)

	after, err := RotateKey(dir.KeyPath())
	require.NoError(t, err)
	assert.NotEqual(t, before.Recipient(), after.Recipient())
	assert.True(t, after.CanOpen(before.Recipient()))

	require.NoError(t, os.Remove(dir.KeyPath()))
	_, err = RotateKey(dir.KeyPath())
	require.ErrorContains(t, err, "is missing", "a new key would hide that the database's key is lost")

	elsewhere := filepath.Join(t.TempDir(), keyFile)
	_, err = RotateKey(elsewhere)
	require.NoError(t, err)
	assert.FileExists(t, elsewhere)
}

func TestLocks(t *testing.T) {
	dir := newDir(t)
	state := func() [2]bool { return [2]bool{dir.IsLockedExclusive(ClientsLock), dir.IsLockedShared(ClientsLock)} }
	assert.Equal(t, [2]bool{false, false}, state())

	releaseFirst, err := dir.LockShared(t.Context(), ClientsLock)
	require.NoError(t, err)
	releaseSecond, err := dir.LockShared(t.Context(), ClientsLock)
	require.NoError(t, err)
	releaseFirst()
	assert.Equal(t, [2]bool{false, true}, state())

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	releaseNothing, err := dir.LockExclusive(cancelled, ClientsLock)
	require.ErrorIs(t, err, context.Canceled)
	releaseNothing()

	releaseSecond()
	release, err := dir.LockExclusive(t.Context(), ClientsLock)
	require.NoError(t, err)
	defer release()
	assert.Equal(t, [2]bool{true, false}, state())
}

func TestTheDaemonsPIDCountsOnlyWhileItsLockIsHeld(t *testing.T) {
	dir := newDir(t)
	release, err := dir.LockExclusive(t.Context(), DaemonLock)
	require.NoError(t, err)
	require.NoError(t, dir.WriteDaemonPID(42))
	assert.Equal(t, 42, dir.DaemonPID())

	release()
	assert.Zero(t, dir.DaemonPID())
}

func newIdentity(t *testing.T) *age.X25519Identity {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	return identity
}

func backUp(t *testing.T, dir Dir, identity *age.X25519Identity) ([]byte, error) {
	t.Helper()
	var backup bytes.Buffer
	snapshot := func(path string) error { return os.Link(dir.DatabasePath(), path) }
	err := dir.Backup(&backup, snapshot, identity.Recipient())
	return backup.Bytes(), err
}

func acceptDatabase(string) error { return nil }

func TestRestoreReplacesTheStateAndKeepsThePreviousOne(t *testing.T) {
	identity := newIdentity(t)
	source := usedDir(t, "backed up")
	backup, err := backUp(t, source, identity)
	require.NoError(t, err)

	target := usedDir(t, "previous")
	previousKey := contentOf(t, target, keyFile)
	previous, err := target.Restore(bytes.NewReader(backup), acceptDatabase, identity)
	require.NoError(t, err)

	assert.Equal(t, "backed up", contentOf(t, target, databaseFile))
	assert.Equal(t, contentOf(t, source, keyFile), contentOf(t, target, keyFile))
	assert.Equal(t, "previous", contentOf(t, Dir(previous), databaseFile))
	assert.Equal(t, previousKey, contentOf(t, Dir(previous), keyFile))
}

func TestAFailedRestoreChangesNothing(t *testing.T) {
	identity := newIdentity(t)
	backup, err := backUp(t, usedDir(t, "backed up"), identity)
	require.NoError(t, err)

	newer := usedDir(t, "backed up")
	require.NoError(t, newer.write(formatFile, []byte("2\n")))
	newerBackup, err := backUp(t, newer, identity)
	require.NoError(t, err)

	refuseDatabase := func(string) error { return errors.New("a bad database") }
	for name, c := range map[string]struct {
		backup   []byte
		identity age.Identity
		check    func(string) error
		want     string
	}{
		"the wrong key":  {backup, newIdentity(t), acceptDatabase, "the key is wrong"},
		"truncated":      {backup[:len(backup)-1], identity, acceptDatabase, "not a whole backup"},
		"a newer format": {newerBackup, identity, acceptDatabase, `the backup has format "2"`},
		"a bad database": {backup, identity, refuseDatabase, "a bad database"},
	} {
		target := usedDir(t, "previous")
		_, err := target.Restore(bytes.NewReader(c.backup), c.check, c.identity)
		require.ErrorContains(t, err, c.want, name)
		assert.Equal(t, "previous", contentOf(t, target, databaseFile), name)
	}
}

func TestAWrongPassphraseIsCalledWrong(t *testing.T) {
	recipient, err := age.NewScryptRecipient("right")
	require.NoError(t, err)
	recipient.SetWorkFactor(1)
	var backup bytes.Buffer
	writer, err := age.Encrypt(&backup, recipient)
	require.NoError(t, err)
	require.NoError(t, writer.Close())

	wrong, err := age.NewScryptIdentity("wrong")
	require.NoError(t, err)
	_, err = newDir(t).Restore(&backup, acceptDatabase, wrong)
	assert.ErrorContains(t, err, "the passphrase is wrong")
}

func TestAnUnusableStateIsNotBackedUp(t *testing.T) {
	_, err := backUp(t, newDir(t), newIdentity(t))
	require.ErrorContains(t, err, "has no state to back up")

	dir := usedDir(t, "data")
	otherKey, err := newDir(t).Key()
	require.NoError(t, err)
	require.NoError(t, dir.SetCheckedKey(otherKey.Recipient()))
	_, err = backUp(t, dir, newIdentity(t))
	assert.ErrorContains(t, err, "has been replaced by another")
}
