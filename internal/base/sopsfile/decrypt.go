// Package sopsfile recognizes and decrypts the files of sops by their content, whatever they are called.
//
// Start with IsEncrypted and Decrypt. No error of this package holds any part of a file.
package sopsfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/getsops/sops/v3/decrypt"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
)

// Decrypt returns the plain content of a sops file, in the format that FormatOf gives. It finds its keys where the sops
// command does.
func Decrypt(name string, content []byte) ([]byte, error) {
	return DecryptAs(name, content, FormatOf(name, content))
}

// DecryptAs is Decrypt for a caller that knows whether JSON with the single key BinaryKey is a binary file.
func DecryptAs(name string, content []byte, format Format) ([]byte, error) {
	if format == "" {
		return nil, fmt.Errorf("%s is not an intact sops file; encrypt it with sops, or see what sops --decrypt says", name)
	}
	if format == YAML {
		if err := document.CheckAliases(content); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}

	// If a dotenv file had a byte-order mark or CRLF before it was encrypted, sops has made them part of its first key
	// and its unencrypted values. The MAC then holds only with them.
	spellings := [][]byte{normalize(content), text.NormalizeNewlines(content), content}

	// The errors of sops are not passed on, because they can quote the file.
	for _, spelling := range slices.CompactFunc(spellings, bytes.Equal) {
		plain, err := decrypt.Data(spelling, string(format))
		if err == nil {
			return plain, nil
		}
		if strings.Contains(err.Error(), "data key") {
			return nil, fmt.Errorf("no key for %s is available; give sops one, such as in SOPS_AGE_KEY_FILE", name)
		}
	}
	return nil, fmt.Errorf("%s is not an intact sops file; sops --decrypt --input-type %s says why", name, format)
}
