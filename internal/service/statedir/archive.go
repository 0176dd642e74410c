package statedir

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/base/fileio"
)

// Limits on a backup.
const (
	maxHeaderBytes   = 1 << 20
	maxDatabaseBytes = 256 << 30
)

// Backup writes a backup: a gzipped tar of the format, the key and a copy of the database, in an age file.
// snapshot must write that copy to the path that it is given.
func (d Dir) Backup(out io.Writer, snapshot func(path string) error, recipients ...age.Recipient) error {
	if _, err := os.Stat(d.DatabasePath()); err != nil {
		return fmt.Errorf("%s has no state to back up; check SLIPWAY_STATE_DIR", d)
	}
	if err := d.checkForBackup(); err != nil {
		return err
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

// checkForBackup keeps a state that is of no use from replacing a good backup.
func (d Dir) checkForBackup() error {
	if err := d.CheckFiles(); err != nil {
		return err
	}
	key, err := d.Key()
	if err != nil {
		return err
	}
	checked := d.CheckedKey()
	if checked != "" && !key.CanOpen(checked) {
		return d.WrongKeyError()
	}
	return nil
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
	found, _ := fresh.read("format")
	if string(found) != format {
		return "", fmt.Errorf("the backup has format %q, which this Slipway cannot read; upgrade it", strings.TrimSpace(string(found)))
	}
	if _, err := ReadKey(fresh.KeyPath()); err != nil {
		return "", err
	}
	if err := check(fresh.DatabasePath()); err != nil {
		return "", err
	}
	replaced, err = d.MoveAside()
	if err != nil {
		return replaced, err
	}
	// The database comes last, so that a crash leaves none beside the wrong key.
	if err := os.Rename(fresh.KeyPath(), d.KeyPath()); err != nil {
		return replaced, err
	}
	return replaced, os.Rename(fresh.DatabasePath(), d.DatabasePath())
}

func (d Dir) unpack(in io.Reader, identities []age.Identity) error {
	limited := &io.LimitedReader{R: in, N: maxHeaderBytes}
	decrypted, err := age.Decrypt(limited, identities...)
	if err != nil {
		return err
	}
	limited.N = maxDatabaseBytes
	unpacked, err := gzip.NewReader(decrypted)
	if err != nil {
		return err
	}
	archive := tar.NewReader(unpacked)
	for _, name := range []string{"format", "key.txt", "temporal.db"} {
		header, err := archive.Next()
		if err != nil || header.Name != name {
			return cmp.Or(err, fmt.Errorf("it has no %s", name))
		}
		if header.Size > maxDatabaseBytes || name != "temporal.db" && header.Size > fileio.MaxKeyBytes {
			return fmt.Errorf("its %s is larger than any that Slipway writes", name)
		}
		file, err := os.OpenFile(d.path(name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive) //nolint:gosec // Its size has been checked.
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	// Only its end proves the file whole.
	_, err = fileio.ReadAll("the end of the backup", unpacked, maxHeaderBytes)
	return err
}
