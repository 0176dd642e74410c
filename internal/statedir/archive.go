package statedir

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"
)

// Archive writes a backup: a gzipped tar of the format, the key and a copy of the database, in an age file.
// snapshot must write that copy to the path that it is given.
func (d Dir) Archive(out io.Writer, snapshot func(path string) error, recipients ...age.Recipient) error {
	if _, err := os.Stat(d.Database()); err != nil {
		return fmt.Errorf("%s has no state to back up; check SLIPWAY_STATE_DIR", d)
	}
	// In the directory, where the database is no less safe than before.
	scratch, err := os.MkdirTemp(string(d), "temporal.db.snapshot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	database := filepath.Join(scratch, "temporal.db")
	if err := snapshot(database); err != nil {
		return err
	}
	encrypted, err := age.Encrypt(out, recipients...)
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(encrypted)
	archive := tar.NewWriter(compressed)
	// The key comes after the snapshot, so that it opens all that is in there.
	for _, path := range []string{d.path("format"), d.KeyPath(), database} {
		if err := addFile(archive, path); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close(), encrypted.Close())
}

func addFile(archive *tar.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = archive.WriteHeader(&tar.Header{Name: info.Name(), Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()})
	}
	if err == nil {
		_, err = io.Copy(archive, file)
	}
	return err
}

// Restore puts a backup in place, once all of it has been read and check has passed its database.
// State that is there is moved to a folder, whose path it returns. The caller holds the Server lock.
func (d Dir) Restore(in io.Reader, check func(database string) error, identities ...age.Identity) (replaced string, err error) {
	scratch, err := os.MkdirTemp(string(d), "restoring-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	fresh := Dir(scratch)
	if err := fresh.unpack(in, identities); err != nil {
		return "", fmt.Errorf("this is not a whole backup that these keys open: %w", err)
	}
	if found, _ := os.ReadFile(fresh.path("format")); string(found) != format {
		return "", fmt.Errorf("the backup has format %q, which this Slipway cannot read; upgrade it", strings.TrimSpace(string(found)))
	}
	if _, err := ReadKey(fresh.KeyPath()); err != nil {
		return "", err
	}
	if err := check(fresh.Database()); err != nil {
		return "", err
	}
	// The database goes first and comes last, so that a crash leaves none beside the wrong key.
	for _, name := range []string{"temporal.db", "temporal.db-wal", "temporal.db-shm", "key.txt"} {
		if _, err := os.Stat(d.path(name)); err == nil && replaced == "" {
			if replaced, err = os.MkdirTemp(string(d), "replaced-"+time.Now().UTC().Format("20060102T150405Z")+"-"); err != nil {
				return "", err
			}
		}
		if err := os.Rename(d.path(name), filepath.Join(cmp.Or(replaced, scratch), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return replaced, err
		}
	}
	if err := os.Rename(fresh.KeyPath(), d.KeyPath()); err != nil {
		return replaced, err
	}
	return replaced, os.Rename(fresh.Database(), d.Database())
}

func (d Dir) unpack(in io.Reader, identities []age.Identity) error {
	decrypted, err := age.Decrypt(in, identities...)
	if err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(decrypted)
	if err != nil {
		return err
	}
	archive := tar.NewReader(unpacked)
	for _, name := range []string{"format", "key.txt", "temporal.db"} {
		if header, err := archive.Next(); err != nil || header.Name != name {
			return cmp.Or(err, fmt.Errorf("it has no %s", name))
		}
		file, err := os.OpenFile(d.path(name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive) //nolint:gosec // The operator's own backup, as large as the state is.
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	_, err = io.Copy(io.Discard, unpacked) //nolint:gosec // Only its end proves the file whole.
	return err
}
