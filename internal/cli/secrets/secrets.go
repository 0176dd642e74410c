// Package secrets reads the secrets that a spec refers to, on the operator's machine.
package secrets

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/getsops/sops/v3/decrypt"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec"
)

// Reader reads secrets, and decrypts each sops file once.
type Reader struct{ decrypted map[string][]byte }

// Read returns a secret's value. No error holds any part of a secret.
func (r *Reader) Read(secret spec.Secret) (value string, err error) {
	switch secret.Kind {
	case "env":
		value = os.Getenv(secret.Name)
		if value == "" {
			err = fmt.Errorf("the variable %s is empty or not set; export it", secret.Name)
		}
	case "file":
		value, err = readFile(secret.Name)
	default:
		value, err = r.readSops(secret)
	}
	switch {
	case err != nil:
		return "", err
	case len(value) > spec.MaxParamBytes:
		return "", tooLargeError(secret.Name)
	case strings.ContainsRune(value, 0):
		return "", fmt.Errorf("%s holds a NUL character, which a variable cannot; encode it, for example as base64", secret.Name)
	}
	return value, nil
}

func readFile(path string) (string, error) {
	// In UTF-32, a value that is within its limit takes four times the room.
	content, err := fileio.Read(path, 4*spec.MaxParamBytes+1<<10)
	_, tooLarge := errors.AsType[fileio.TooLargeError](err)
	if tooLarge {
		return "", tooLargeError(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the secret: %w", err)
	}
	// PowerShell's > writes UTF-16, and Notepad a mark that would become part of the password.
	converted := document.ToUTF8(content)
	if utf8.Valid(converted) && !bytes.ContainsRune(converted, 0) && !bytes.HasPrefix(content, []byte{0}) {
		content = converted
	}
	return text.FileValue(string(content)), nil
}

func tooLargeError(name string) error {
	return fmt.Errorf("%s is over the limit of 64 KiB for a parameter; send it by uploads", name)
}

func decryptFile(path, format string) ([]byte, error) {
	encrypted, err := fileio.Read(path, document.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the secret: %w", err)
	}
	if format == "yaml" {
		if err := document.CheckAliases(encrypted); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	plain, err := decrypt.Data(encrypted, format)
	if err != nil {
		return nil, explainSops(path, err)
	}
	return plain, nil
}

func (r *Reader) readSops(secret spec.Secret) (string, error) {
	format := cmp.Or(map[string]string{".yaml": "yaml", ".yml": "yaml", ".json": "json", ".env": "dotenv", ".ini": "ini"}[filepath.Ext(secret.Name)], "binary")
	plain, known := r.decrypted[secret.Name]
	if !known {
		var err error
		plain, err = decryptFile(secret.Name, format)
		if err != nil {
			return "", err
		}
		if r.decrypted == nil {
			r.decrypted = map[string][]byte{}
		}
		r.decrypted[secret.Name] = plain
	}
	if secret.Key == "" {
		return text.FileValue(string(plain)), nil
	}
	root := &document.Node{Kind: document.Mapping}
	switch format {
	case "yaml", "json":
		root = cmp.Or(document.Read(secret.Name, bytes.NewReader(plain), &document.Problems{}), root)
	case "dotenv":
		for line := range strings.Lines(string(plain)) {
			key, value, found := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
			if found && !strings.HasPrefix(key, "#") {
				root.Fields = append(root.Fields, document.Field{Key: key, Value: &document.Node{Text: strings.ReplaceAll(value, `\n`, "\n")}})
			}
		}
	default:
		return "", fmt.Errorf("key needs a sops file that ends in .yaml, .json or .env; leave key out to get all of %s", secret.Name)
	}
	return lookUp(root, secret.Key, secret)
}

// lookUp follows a path with dots between its keys. Keys may hold dots themselves.
func lookUp(node *document.Node, path string, secret spec.Secret) (string, error) {
	var keys []string
	for _, field := range node.Fields {
		if field.Key != path {
			keys = append(keys, field.Key)
		} else if field.Value.Kind == document.Scalar {
			return field.Value.Text, nil
		} else {
			return string(field.Value.JSON()), nil
		}
	}
	for _, field := range node.Fields {
		rest, below := strings.CutPrefix(path, field.Key+".")
		if below && field.Value.Kind == document.Mapping {
			return lookUp(field.Value, rest, secret)
		}
	}
	return "", fmt.Errorf("%s has no key %q%s", secret.Name, secret.Key, text.Suggest(path, keys))
}

// explainSops passes on nothing of sops's own message, which can quote the file.
func explainSops(path string, err error) error {
	if strings.Contains(err.Error(), "data key") {
		return fmt.Errorf("no key for %s is at hand; give sops one, such as in SOPS_AGE_KEY_FILE", path)
	}
	return fmt.Errorf("%s is not an intact sops file; sops --decrypt says why", path)
}
