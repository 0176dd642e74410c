// Package seal encrypts single values with age, so that secrets can pass through Temporal's history.
//
// Anyone can encrypt a value to a [Recipient]. Only the holder of the matching [Key] can open it.
package seal

import (
	"bytes"
	"encoding/base64"

	"filippo.io/age"
)

const sealedPrefix = "age:"

// Sealed is an encrypted value: "age:", followed by an age file in base64.
type Sealed string

// Recipient is the public half of a [Key].
type Recipient string

// Seal encrypts a value for whoever holds the recipient's key.
func (r Recipient) Seal(value []byte) (Sealed, error) {
	recipient, err := age.ParseX25519Recipient(string(r))
	if err != nil {
		return "", err
	}

	var encrypted bytes.Buffer
	writer, err := age.Encrypt(&encrypted, recipient)
	if err != nil {
		return "", err
	}
	if _, err := writer.Write(value); err != nil {
		return "", err
	}
	if err := writer.Close(); err != nil {
		return "", err
	}
	return Sealed(sealedPrefix + base64.StdEncoding.EncodeToString(encrypted.Bytes())), nil
}
