package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/seal"
)

// errNotAKey is reported in place of the parser's error, which can quote a line of the key file.
var errNotAKey = errors.New("it is not an age key")

// KeyPath returns the path of the key to which secrets are sealed.
func (d Dir) KeyPath() string { return d.path(keyFile) }

// Key returns the key to which secrets are sealed. It creates one only while there is no database, since the secrets
// in an existing database are sealed to the key that has been lost.
func (d Dir) Key() (seal.Key, error) {
	if !d.has(databaseFile) {
		if _, err := d.readOrCreate(keyFile, generateKeyFile); err != nil {
			return seal.Key{}, err
		}
		return ReadKey(d.KeyPath())
	}

	key, err := ReadKey(d.KeyPath())
	switch {
	case err == nil, errors.Is(err, fs.ErrPermission):
		return key, err
	case errors.Is(err, fs.ErrNotExist):
		return key, d.keyError("is missing")
	default:
		// Only the cause is quoted, since ReadKey's own advice does not apply to a state directory.
		return key, d.keyError(fmt.Sprintf("is damaged (%v)", errors.Unwrap(err)))
	}
}

func generateKeyFile() ([]byte, error) {
	key, err := seal.NewKey()
	if err != nil {
		return nil, err
	}
	return key.File(), nil
}

// WrongKeyError returns the error for a key that cannot decrypt the secrets in the database.
func (d Dir) WrongKeyError() error { return d.keyError("has been replaced by another") }

func (d Dir) keyError(problem string) error {
	const message = "the key %s, to which the secrets of this state are sealed, %s; if you have a copy, put it back"
	return d.damageError(fmt.Sprintf(message, d.KeyPath(), problem))
}

// CheckedKey returns the public key that was last found to match the database, or "" if none is recorded.
func (d Dir) CheckedKey() seal.Recipient {
	content, _ := d.read(checkedKeyFile) // Without the record, the caller checks the key again.
	return seal.Recipient(content)
}

// SetCheckedKey records that a key matches the database.
func (d Dir) SetCheckedKey(key seal.Recipient) error {
	return d.write(checkedKeyFile, []byte(key))
}

// ReadKey reads a key file. The key that it returns reloads the file when needed, and so picks up a rotation.
func ReadKey(path string) (seal.Key, error) {
	content, err := fileio.Read(path, fileio.MaxKeyBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return seal.Key{}, fmt.Errorf("reading the key: %w; put it back or, if there has never been one, "+
			"make it with slipway server rotate-key", err)
	}
	if err != nil {
		return seal.Key{}, fmt.Errorf("reading the key: %w", err)
	}

	key, err := seal.ParseKey(content)
	if err != nil {
		return seal.Key{}, fmt.Errorf("%s: %w; restore it from a backup", path, errNotAKey)
	}
	return key.WithReload(func() (seal.Key, error) { return ReadKey(path) }), nil
}

// RotateKey puts a new identity in front of those in a key file. It creates the file if it is missing, unless a
// database depends on the missing key. The file need not be in a state directory.
func RotateKey(path string) (seal.Key, error) {
	folder := Dir(filepath.Dir(path))
	name := filepath.Base(path)

	// Of two concurrent rotations, one would drop an identity to which a secret may already have been sealed.
	lock := flock.New(string(folder), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return seal.Key{}, err
	}
	defer lock.Close()

	databaseDependsOnKey := name == keyFile && folder.has(formatFile) && folder.has(databaseFile)
	if databaseDependsOnKey {
		if _, err := folder.Key(); err != nil {
			return seal.Key{}, err
		}
	}

	current, err := ReadKey(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return seal.Key{}, err
	}
	rotated, err := current.Rotated()
	if err != nil {
		return seal.Key{}, err
	}
	return rotated, folder.write(name, rotated.File())
}
