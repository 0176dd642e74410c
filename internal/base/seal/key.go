package seal

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/base/text"
)

// Key opens sealed values. It has one current identity, which new values are sealed to. After a rotation it also has
// the earlier identities, because Temporal's history still holds values that were sealed to them.
type Key struct {
	current *age.X25519Identity
	// identities has the current one first.
	identities []age.Identity
	// reload reads the key's file again. It may be nil.
	reload func() (Key, error)
}

// NewKey generates a random key.
func NewKey() (Key, error) { return Key{}.Rotated() }

// ParseKey reads a key file as written by [Key.File] or by age-keygen. Its first identity is the current one.
func ParseKey(file []byte) (Key, error) {
	decoded, err := text.Decode(file)
	if err != nil {
		return Key{}, err
	}
	identities, err := age.ParseIdentities(bytes.NewReader(decoded))
	if err != nil {
		return Key{}, err
	}
	current, ok := identities[0].(*age.X25519Identity)
	if !ok {
		return Key{}, errors.New("not an X25519 age key")
	}
	return Key{current: current, identities: identities}, nil
}

// File returns the key in age's own file format.
func (k Key) File() []byte {
	file := fmt.Appendf(nil, "# public key: %s\n", k.Recipient())
	for _, identity := range k.identities {
		file = fmt.Appendln(file, identity)
	}
	return file
}

// Rotated returns the key with a new current identity. The result still opens everything that k opens.
func (k Key) Rotated() (Key, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Key{}, err
	}
	return Key{current: identity, identities: append([]age.Identity{identity}, k.identities...)}, nil
}

// WithReload returns a key that calls reload when it cannot open a value, so that a running worker follows a rotation.
func (k Key) WithReload(reload func() (Key, error)) Key {
	k.reload = reload
	return k
}

// Latest returns the key as its file has it at this moment, or k itself if the file cannot be read.
func (k Key) Latest() Key {
	if k.reload == nil {
		return k
	}
	latest, err := k.reload()
	if err != nil {
		return k
	}
	return latest
}

// Recipient returns the public half of the current identity.
func (k Key) Recipient() Recipient { return Recipient(k.current.Recipient().String()) }

// Identities returns the current identity and the earlier ones, for opening age files.
func (k Key) Identities() []age.Identity { return k.identities }

// CanOpen reports whether the key opens values that are sealed to the recipient.
func (k Key) CanOpen(recipient Recipient) bool {
	return slices.ContainsFunc(k.identities, func(identity age.Identity) bool {
		x25519, ok := identity.(*age.X25519Identity)
		return ok && x25519.Recipient().String() == string(recipient)
	})
}

// Open decrypts a value.
func (k Key) Open(sealed Sealed) ([]byte, error) {
	plain, err := k.decrypt(sealed)
	if err != nil {
		plain, err = k.Latest().decrypt(sealed)
	}
	if err != nil {
		return nil, fmt.Errorf("this worker's key cannot open a sealed value (%w); give every worker the same key.txt, "+
			"with all of its earlier keys, or restore it from a backup", err)
	}
	return io.ReadAll(plain)
}

func (k Key) decrypt(sealed Sealed) (io.Reader, error) {
	encoded := strings.NewReader(strings.TrimPrefix(string(sealed), sealedPrefix))
	return age.Decrypt(base64.NewDecoder(base64.StdEncoding, encoded), k.identities...)
}
