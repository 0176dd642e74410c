package session

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/internal/store/entity"
)

// KeyPath returns the path of the workers' key file. The embedded server ignores the key_file setting, so that a backup
// of its state directory always contains its key.
func KeyPath(s settings.Settings) (string, error) {
	if usesKeyFile(s) {
		return s.KeyFile, nil
	}
	dir, err := OpenStateDir(s)
	if err != nil {
		return "", err
	}
	return dir.KeyPath(), nil
}

func usesKeyFile(s settings.Settings) bool { return s.KeyFile != "" && s.Temporal.Address != "" }

// readOrCreateKey returns the workers' key. It creates only the state directory's key, never a configured key file.
func readOrCreateKey(s settings.Settings) (seal.Key, error) {
	if usesKeyFile(s) {
		return statedir.ReadKey(s.KeyFile)
	}
	dir, err := OpenStateDir(s)
	if err != nil {
		return seal.Key{}, err
	}
	return dir.Key()
}

// LocalKey returns a key with which this command can try to decrypt stored secrets. For the embedded server that is
// the workers' key. The workers of an external Temporal do not share theirs, so there it is a new key that opens none.
func (s *Session) LocalKey() (seal.Key, error) {
	if s.IsEmbedded() {
		return s.dir.Key()
	}
	return seal.NewKey()
}

// workerKey returns the workers' key, or an error if the clusters in Temporal are encrypted to another one. It creates
// a key only if there are no clusters.
func (s *Session) workerKey(ctx context.Context) (seal.Key, error) {
	if s.IsEmbedded() {
		return s.embeddedWorkerKey(ctx)
	}
	return s.externalWorkerKey(ctx)
}

// embeddedWorkerKey runs in nearly every command, so it checks a key against Temporal only once, and notes the result.
func (s *Session) embeddedWorkerKey(ctx context.Context) (seal.Key, error) {
	key, err := s.dir.Key()
	if err != nil {
		return seal.Key{}, err
	}
	if s.dir.CheckedKey() == key.Recipient() {
		return key, nil
	}

	samples, err := entity.SealedSamples(ctx, s)
	if err != nil {
		return seal.Key{}, fmt.Errorf("checking %s against the state: %w", s.dir.KeyPath(), err)
	}
	if !isRightKey(key, samples) {
		return seal.Key{}, s.dir.WrongKeyError()
	}
	_ = s.dir.SetCheckedKey(key.Recipient()) // If the disk is full, the next command checks again.
	return key, nil
}

func (s *Session) externalWorkerKey(ctx context.Context) (seal.Key, error) {
	path, err := KeyPath(s.config.Settings)
	if err != nil {
		return seal.Key{}, err
	}
	key, readErr := statedir.ReadKey(path)
	samples, listErr := entity.SealedSamples(ctx, s)

	if readErr == nil {
		// A worker must be able to start while Temporal cannot list workflows, so the key is then taken on trust.
		if listErr == nil && !isRightKey(key, samples) {
			return seal.Key{}, s.lostKeyError(path, "is another one")
		}
		return key, nil
	}

	switch {
	case listErr != nil:
		return seal.Key{}, fmt.Errorf(
			"the key %s cannot be read, and Temporal does not say whether anything is sealed to it: %w", path, listErr)
	case len(samples) == 0:
		return readOrCreateKey(s.config.Settings)
	case errors.Is(readErr, fs.ErrNotExist):
		return seal.Key{}, s.lostKeyError(path, "is missing")
	}
	return seal.Key{}, s.lostKeyError(path, fmt.Sprintf("cannot be used (%v)", errors.Unwrap(readErr)))
}

// isRightKey reports whether there are no samples or the key decrypts one of them. One is enough, so that a cluster
// whose key is lost does not block the others.
func isRightKey(key seal.Key, samples []seal.Sealed) bool {
	canOpen := func(sample seal.Sealed) bool {
		_, err := key.Open(sample)
		return err == nil
	}
	return len(samples) == 0 || slices.ContainsFunc(samples, canOpen)
}

// lostKeyError explains what is wrong with a worker's key, and gives the commands with which to recover.
func (s *Session) lostKeyError(path, problem string) error {
	newNamespace := s.Namespace() + "-2"
	newKeyPath := text.ShellQuote(filepath.Join(filepath.Dir(path), "key-"+newNamespace+".txt"))
	flags := fmt.Sprintf("--temporal-address %s --temporal-namespace %s",
		text.ShellQuote(s.Address()), text.ShellQuote(newNamespace))

	lines := []string{
		fmt.Sprintf("the clusters in namespace %s are sealed to a key, and this worker's %s %s.",
			s.Namespace(), path, problem),
		"Copy the key there from another worker or from a backup, or name it in SLIPWAY_KEY_FILE.",
		"If it is lost for good, go on in a new namespace:",
		"  slipway server setup " + flags,
		"  slipway server rotate-key " + newKeyPath,
		"  SLIPWAY_KEY_FILE=" + newKeyPath + " slipway worker " + flags,
		"Then recover each cluster from its hosts, in the folder of its spec, and use that namespace from now on:",
		"  slipway state recover --yes " + flags,
	}
	return errors.New(strings.Join(lines, "\n"))
}
