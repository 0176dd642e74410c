package statedir

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"
)

// Backup writes a backup of the directory. A backup is an age file that holds a gzipped tar of three files, in this
// order: the format, the key and the database. The function snapshot must copy the database to the path it is given.
func (d Dir) Backup(out io.Writer, snapshot func(path string) error, recipients ...age.Recipient) error {
	if err := d.checkBeforeBackup(); err != nil {
		return err
	}

	// The unencrypted copy stays in the state directory, where it is as safe as the database itself.
	scratch, err := os.MkdirTemp(string(d), databaseFile+".snapshot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	databaseCopy := filepath.Join(scratch, databaseFile)
	if err := snapshot(databaseCopy); err != nil {
		return err
	}
	// The key is read after the snapshot, so that it decrypts everything in there even if it has just been rotated.
	return writeArchive(out, []string{d.path(formatFile), d.KeyPath(), databaseCopy}, recipients)
}

// checkBeforeBackup prevents an unusable state from replacing a good backup.
func (d Dir) checkBeforeBackup() error {
	if _, err := os.Stat(d.DatabasePath()); err != nil {
		return fmt.Errorf("%s has no state to back up; check SLIPWAY_STATE_DIR", d)
	}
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

func writeArchive(out io.Writer, paths []string, recipients []age.Recipient) error {
	encrypted, err := age.Encrypt(out, recipients...)
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(encrypted)
	archive := tar.NewWriter(compressed)

	for _, path := range paths {
		if err := addToArchive(archive, path); err != nil {
			return err
		}
	}
	// Each layer writes its end into the next one when it is closed.
	for _, layer := range []io.Closer{archive, compressed, encrypted} {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return nil
}

func addToArchive(archive *tar.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{
		Name:    info.Name(),
		Mode:    0o600,
		Size:    info.Size(),
		ModTime: info.ModTime(),
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
