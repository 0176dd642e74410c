// Package seal encrypts single values with age, so that they can stand in Temporal's history.
package seal

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
)

const prefix = "age:"

// Sealed is an encrypted value: "age:" and an age file in base64.
type Sealed string

// Recipient is the public half of a Key.
type Recipient string

// Seal encrypts a value for whoever holds the recipient's key.
func (r Recipient) Seal(value []byte) (Sealed, error) {
	recipient, err := age.ParseX25519Recipient(string(r))
	if err != nil {
		return "", err
	}
	var sealed bytes.Buffer
	writer, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return "", err
	}
	_, err = writer.Write(value)
	if err := errors.Join(err, writer.Close()); err != nil {
		return "", err
	}
	return Sealed(prefix + base64.StdEncoding.EncodeToString(sealed.Bytes())), nil
}

// Key opens sealed values.
type Key struct{ identity *age.X25519Identity }

// NewKey makes a random key.
func NewKey() (Key, error) {
	identity, err := age.GenerateX25519Identity()
	return Key{identity}, err
}

// ParseKey reads a key file as written by Key.File or by age-keygen.
func ParseKey(file []byte) (Key, error) {
	identities, err := age.ParseIdentities(bytes.NewReader(file))
	if err != nil {
		return Key{}, err
	}
	identity, ok := identities[0].(*age.X25519Identity)
	if !ok {
		return Key{}, errors.New("not an X25519 age key")
	}
	return Key{identity}, nil
}

// File returns the key in age's own format.
func (k Key) File() []byte {
	return fmt.Appendf(nil, "# public key: %s\n%s\n", k.Recipient(), k.identity)
}

// Recipient returns what to seal values to.
func (k Key) Recipient() Recipient { return Recipient(k.identity.Recipient().String()) }

// Open decrypts a value.
func (k Key) Open(sealed Sealed) ([]byte, error) {
	encoded := strings.NewReader(strings.TrimPrefix(string(sealed), prefix))
	reader, err := age.Decrypt(base64.NewDecoder(base64.StdEncoding, encoded), k.identity)
	if err != nil {
		return nil, fmt.Errorf("this worker's key cannot open a sealed value; give every worker the same key.txt in its state directory: %w", err)
	}
	return io.ReadAll(reader)
}
