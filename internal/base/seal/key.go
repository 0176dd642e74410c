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

	"github.com/slipway/slipway/internal/base/document"
)

// Key opens sealed values. It has one current identity, and may have earlier ones.
type Key struct {
	current *age.X25519Identity
	all     []age.Identity
	// reload reads the key's file again.
	reload func() (Key, error)
}

// NewKey makes a random key.
func NewKey() (Key, error) { return Key{}.Rotated() }

// Rotated returns the key with a new current identity. It still opens all that it did.
func (k Key) Rotated() (Key, error) {
	identity, err := age.GenerateX25519Identity()
	return Key{current: identity, all: append([]age.Identity{identity}, k.all...)}, err
}

// ParseKey reads a key file as written by Key.File or by age-keygen. Its first identity is the current one.
func ParseKey(file []byte) (Key, error) {
	identities, err := age.ParseIdentities(bytes.NewReader(document.ToUTF8(file)))
	if err != nil {
		return Key{}, err
	}
	identity, ok := identities[0].(*age.X25519Identity)
	if !ok {
		return Key{}, errors.New("not an X25519 age key")
	}
	return Key{current: identity, all: identities}, nil
}

// WithReload returns a key that asks again when it cannot open a value, so that a running worker follows a rotation.
func (k Key) WithReload(reload func() (Key, error)) Key {
	k.reload = reload
	return k
}

// File returns the key in age's own format.
func (k Key) File() []byte {
	file := fmt.Appendf(nil, "# public key: %s\n", k.Recipient())
	for _, identity := range k.all {
		file = fmt.Appendln(file, identity)
	}
	return file
}

// Recipient returns what to seal values to.
func (k Key) Recipient() Recipient { return Recipient(k.current.Recipient().String()) }

// CanOpen reports whether the key opens what is sealed to a recipient.
func (k Key) CanOpen(recipient Recipient) bool {
	return slices.ContainsFunc(k.all, func(identity age.Identity) bool {
		plain, isPlain := identity.(*age.X25519Identity)
		return isPlain && plain.Recipient().String() == string(recipient)
	})
}

// Latest returns the key as its file has it now, or as it was if that cannot be read.
func (k Key) Latest() Key {
	if k.reload != nil {
		latest, err := k.reload()
		if err == nil {
			return latest
		}
	}
	return k
}

// Identities returns all of them, for opening age files.
func (k Key) Identities() []age.Identity { return k.all }

// Open decrypts a value.
func (k Key) Open(sealed Sealed) ([]byte, error) {
	open := func(key Key) (io.Reader, error) {
		return age.Decrypt(base64.NewDecoder(base64.StdEncoding, strings.NewReader(strings.TrimPrefix(string(sealed), prefix))), key.all...)
	}
	reader, err := open(k)
	if err != nil {
		reader, err = open(k.Latest())
	}
	if err != nil {
		return nil, fmt.Errorf("this worker's key cannot open a sealed value (%w); give every worker the same key.txt, "+
			"with all of its earlier keys, or restore it from a backup", err)
	}
	return io.ReadAll(reader)
}
