// Package secrets reads the secrets that a spec refers to, on the operator's machine.
//
// Start with Reader.Read. No error of this package holds any part of a secret.
package secrets

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// Reader reads secrets. It decrypts each sops file only once. The zero value is ready to use.
type Reader struct {
	// encrypted has the content of each sops file that has been read, by its path.
	encrypted map[string][]byte
	decrypted map[sopsFile][]byte
}

// Read returns the value of a secret, which is fit to be the value of an environment variable.
func (r *Reader) Read(secret source.Secret) (string, error) {
	value, err := r.readUnchecked(secret)
	switch {
	case err != nil:
		return "", err
	case len(value) > schema.MaxParamBytes:
		return "", tooLargeError(secret.Name)
	case strings.ContainsRune(value, 0):
		return "", fmt.Errorf("%s holds a NUL character, which a variable cannot; encode it, for example as base64",
			secret.Name)
	}
	return value, nil
}

func (r *Reader) readUnchecked(secret source.Secret) (string, error) {
	switch secret.Kind {
	case source.FromEnv:
		return readVariable(secret.Name)
	case source.FromFile:
		return readFile(secret.Name)
	default:
		return r.readSops(secret)
	}
}

func readVariable(name string) (string, error) {
	value := os.Getenv(name)
	if value == "" {
		return "", fmt.Errorf("the variable %s is empty or not set; export it", name)
	}
	return value, nil
}

// readFile decodes the file as text, because PowerShell's > writes UTF-16, and Notepad writes a byte-order mark that
// would otherwise become part of a password.
func readFile(path string) (string, error) {
	// In UTF-16 a value takes up to twice its size, beside the mark and the line ending.
	const maxFileBytes = 2*schema.MaxParamBytes + 1<<10

	content, err := source.ReadFile(path, maxFileBytes)
	_, tooLarge := errors.AsType[fileio.TooLargeError](err)
	switch {
	case tooLarge:
		return "", tooLargeError(path)
	case errors.Is(err, text.ErrEncoding):
		return "", fmt.Errorf("cannot read the secret: %w or, if it is binary, encode it as base64", err)
	case err != nil:
		return "", fmt.Errorf("cannot read the secret: %w", err)
	}
	return text.FileValue(string(content)), nil
}

func tooLargeError(name string) error {
	return fmt.Errorf("%s is over the limit of 64 KiB for a parameter; send it by uploads", name)
}
