// Package seal encrypts single values with age, so that they can stand in Temporal's history.
package seal

import (
	"bytes"
	"encoding/base64"
	"errors"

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
