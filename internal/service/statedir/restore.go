package statedir

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/base/fileio"
)

// These limits bound what a file that claims to be a backup can make Restore read or write.
const (
	maxAgeHeaderBytes = 1 << 20
	maxDatabaseBytes  = 256 << 30
	maxTrailingBytes  = 1 << 20
)

// Restore replaces the directory's state with a backup. It changes nothing until it has read the whole backup and
// checkDatabase has accepted the database in it. It returns the folder to which it has moved the previous state, or ""
// if there was none. The caller must hold ServerLock.
func (d Dir) Restore(in io.Reader, checkDatabase func(path string) error, identities ...age.Identity) (string, error) {
	scratch, err := os.MkdirTemp(string(d), "restoring-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)

	restored := Dir(scratch)
	if err := restored.extractBackup(in, identities); err != nil {
		return "", explainExtractError(err)
	}
	if err := restored.checkExtracted(checkDatabase); err != nil {
		return "", err
	}

	previous, err := d.MoveAside()
	if err != nil {
		return previous, err
	}
	// The database arrives last, so that a crash cannot leave it here without its key.
	if err := os.Rename(restored.KeyPath(), d.KeyPath()); err != nil {
		return previous, err
	}
	return previous, os.Rename(restored.DatabasePath(), d.DatabasePath())
}

// explainExtractError tells a wrong passphrase or key from a damaged file.
func explainExtractError(err error) error {
	mismatch, isMismatch := errors.AsType[*age.NoIdentityMatchError](err)
	switch {
	case !isMismatch:
		return fmt.Errorf("this is not a whole backup: %w", err)
	case slices.Contains(mismatch.StanzaTypes, "scrypt"):
		return errors.New("the passphrase is wrong; give the one that this backup was made with, and no --identity")
	default:
		return errors.New("the key is wrong; this backup was made with --recipient, so give that key with --identity")
	}
}

func (d Dir) checkExtracted(checkDatabase func(path string) error) error {
	format, _ := d.read(formatFile) // A format that cannot be read is reported as an unknown one.
	if string(format) != currentFormat {
		return fmt.Errorf("the backup has format %q, which this Slipway cannot read; upgrade it",
			strings.TrimSpace(string(format)))
	}
	if _, err := ReadKey(d.KeyPath()); err != nil {
		return err
	}
	return checkDatabase(d.DatabasePath())
}

func (d Dir) extractBackup(in io.Reader, identities []age.Identity) error {
	// Decrypt reads only the header, into memory. The rest is streamed, and may be far larger.
	limited := &io.LimitedReader{R: in, N: maxAgeHeaderBytes}
	decrypted, err := age.Decrypt(limited, identities...)
	if err != nil {
		return err
	}
	limited.N = maxDatabaseBytes

	decompressed, err := gzip.NewReader(decrypted)
	if err != nil {
		return err
	}
	archive := tar.NewReader(decompressed)
	if err := d.extractNext(archive, formatFile, fileio.MaxKeyBytes); err != nil {
		return err
	}
	if err := d.extractNext(archive, keyFile, fileio.MaxKeyBytes); err != nil {
		return err
	}
	if err := d.extractNext(archive, databaseFile, maxDatabaseBytes); err != nil {
		return err
	}

	// Both gzip and age detect a truncated file only when they are read to the end.
	_, err = fileio.ReadAll("the end of the backup", decompressed, maxTrailingBytes)
	return err
}

// extractNext writes the archive's next file, which must have the given name, into the directory.
func (d Dir) extractNext(archive *tar.Reader, name string, maxBytes int64) error {
	header, err := archive.Next()
	if err != nil {
		return err
	}
	if header.Name != name {
		return fmt.Errorf("it has no %s", name)
	}
	if header.Size > maxBytes {
		return fmt.Errorf("its %s is larger than any that Slipway writes", name)
	}

	file, err := os.OpenFile(d.path(name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, archive); err != nil { // The size has been checked above.
		return err
	}
	return syncAndClose(file)
}
