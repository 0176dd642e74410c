package secrets

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/getsops/sops/v3/decrypt"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
)

// sopsFormat is the name by which sops knows a file format.
type sopsFormat string

const (
	formatYAML   sopsFormat = "yaml"
	formatJSON   sopsFormat = "json"
	formatDotenv sopsFormat = "dotenv"
	formatINI    sopsFormat = "ini"
	formatBinary sopsFormat = "binary"
)

// formatOf goes by the extension, as sops does.
func formatOf(path string) sopsFormat {
	switch filepath.Ext(path) {
	case ".yaml", ".yml":
		return formatYAML
	case ".json":
		return formatJSON
	case ".env":
		return formatDotenv
	case ".ini":
		return formatINI
	}
	return formatBinary
}

// readSops returns the value at a key of a sops file, or the whole file if key is empty.
func (r *Reader) readSops(path, key string) (string, error) {
	plain, err := r.decryptOnce(path)
	if err != nil {
		return "", err
	}
	if key == "" {
		return text.FileValue(string(plain)), nil
	}

	var fields []document.Field
	switch formatOf(path) {
	case formatYAML, formatJSON:
		// The problems are dropped, because they may quote the file. A file that cannot be parsed has no keys.
		root := document.Read(path, bytes.NewReader(plain), &document.Problems{})
		if root != nil {
			fields = root.Fields
		}
	case formatDotenv:
		fields = parseDotenv(plain)
	default:
		return "", fmt.Errorf("key needs a sops file that ends in .yaml, .json or .env; leave key out to get all of %s",
			path)
	}

	node, hint := lookUp(fields, key)
	switch {
	case node == nil:
		return "", fmt.Errorf("%s has no key %q%s", path, key, hint)
	case node.Kind == document.Scalar:
		return node.Text, nil
	}
	return string(node.JSON()), nil
}

func (r *Reader) decryptOnce(path string) ([]byte, error) {
	if plain, ok := r.decrypted[path]; ok {
		return plain, nil
	}
	plain, err := decryptFile(path)
	if err != nil {
		return nil, err
	}
	if r.decrypted == nil {
		r.decrypted = map[string][]byte{}
	}
	r.decrypted[path] = plain
	return plain, nil
}

func decryptFile(path string) ([]byte, error) {
	encrypted, err := fileio.Read(path, document.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the secret: %w", err)
	}
	format := formatOf(path)
	if format == formatYAML {
		if err := document.CheckAliases(encrypted); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}

	// The errors of sops are not passed on, because they can quote the file.
	plain, err := decrypt.Data(encrypted, string(format))
	switch {
	case err == nil:
		return plain, nil
	case strings.Contains(err.Error(), "data key"):
		return nil, fmt.Errorf("no key for %s is available; give sops one, such as in SOPS_AGE_KEY_FILE", path)
	}
	return nil, fmt.Errorf("%s is not an intact sops file; sops --decrypt says why", path)
}

// parseDotenv parses what sops writes for a .env file: KEY=VALUE without quotes, and with \n for a line break.
func parseDotenv(plain []byte) []document.Field {
	var fields []document.Field
	for line := range strings.Lines(string(plain)) {
		key, value, found := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		if found && !strings.HasPrefix(key, "#") {
			value = strings.ReplaceAll(value, `\n`, "\n")
			fields = append(fields, document.Field{Key: key, Value: &document.Node{Text: value}})
		}
	}
	return fields
}

// lookUp follows a path of dot-separated keys, which may have dots themselves. If there is no such value, it returns
// nil and a clause that suggests other keys.
func lookUp(fields []document.Field, path string) (node *document.Node, hint string) {
	var keys []string
	for _, field := range fields {
		if field.Key == path {
			return field.Value, ""
		}
		keys = append(keys, field.Key)
	}

	for _, field := range fields {
		rest, isBelow := strings.CutPrefix(path, field.Key+".")
		if isBelow && field.Value.Kind == document.Mapping {
			return lookUp(field.Value.Fields, rest)
		}
	}
	return nil, text.Suggest(path, keys)
}
