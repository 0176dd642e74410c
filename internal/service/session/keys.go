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
	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/internal/store/entity"
)

// workerKey returns the workers' key, unless the clusters in Temporal are sealed to another. Only where there
// are none does it make one.
func (s *Session) workerKey(ctx context.Context) (seal.Key, error) {
	if s.IsEmbedded() {
		return s.embeddedKey(ctx)
	}
	return s.externalKey(ctx)
}

// embeddedKey asks Temporal only about a key that it has not seen before, since every command comes here.
func (s *Session) embeddedKey(ctx context.Context) (seal.Key, error) {
	key, err := s.dir.Key()
	if err != nil || s.dir.CheckedKey() == key.Recipient() {
		return key, err
	}
	samples, err := entity.SealedSamples(ctx, s)
	if err != nil {
		return seal.Key{}, fmt.Errorf("checking %s against the state: %w", s.dir.KeyPath(), err)
	}
	if !fits(key, samples) {
		return seal.Key{}, s.dir.WrongKeyError()
	}
	_ = s.dir.SetCheckedKey(key.Recipient()) // On a full disk, the next command asks again.
	return key, nil
}

func (s *Session) externalKey(ctx context.Context) (seal.Key, error) {
	path := s.settings.KeyFile
	if path == "" {
		dir, err := OpenStateDir(s.settings)
		if err != nil {
			return seal.Key{}, err
		}
		path = dir.KeyPath()
	}
	key, keyErr := statedir.ReadKey(path)
	samples, err := entity.SealedSamples(ctx, s)
	switch {
	// A worker must be able to start while Temporal cannot list workflows.
	case keyErr == nil && (err != nil || fits(key, samples)):
		return key, nil //nolint:nilerr // As the comment says.
	case keyErr == nil:
		return seal.Key{}, s.lostKey(path, "is another one")
	case err != nil:
		return seal.Key{}, fmt.Errorf("the key %s cannot be read, and Temporal does not say whether anything is sealed to it: %w", path, err)
	case len(samples) == 0:
		return Key(s.settings)
	case errors.Is(keyErr, fs.ErrNotExist):
		return seal.Key{}, s.lostKey(path, "is missing")
	}
	return seal.Key{}, s.lostKey(path, fmt.Sprintf("cannot be used (%v)", errors.Unwrap(keyErr)))
}

// fits is content with one cluster that opens. One that has lost its key must not stop the others.
func fits(key seal.Key, samples []seal.Sealed) bool {
	return len(samples) == 0 || slices.ContainsFunc(samples, func(sample seal.Sealed) bool {
		_, err := key.Open(sample)
		return err == nil
	})
}

func (s *Session) lostKey(path, fault string) error {
	fresh := s.Namespace() + "-2"
	flags := fmt.Sprintf("--temporal-address %s --temporal-namespace %s", text.ShellQuote(s.Address()), text.ShellQuote(fresh))
	newKey := text.ShellQuote(filepath.Join(filepath.Dir(path), "key-"+fresh+".txt"))
	return errors.New(strings.Join([]string{
		fmt.Sprintf("the clusters in namespace %s are sealed to a key, and this worker's %s %s.", s.Namespace(), path, fault),
		"Copy the key there from another worker or from a backup, or name it in SLIPWAY_KEY_FILE.",
		"If it is lost for good, go on in a new namespace:",
		"  slipway server setup " + flags,
		"  slipway server rotate-key " + newKey,
		"  SLIPWAY_KEY_FILE=" + newKey + " slipway worker " + flags,
		"Then recover each cluster from its hosts, in the folder of its spec, and use that namespace from now on:",
		"  slipway state recover --yes " + flags,
	}, "\n"))
}
