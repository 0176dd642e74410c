package secrets

import (
	"cmp"
	"fmt"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/sopsfile"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec/source"
)

// sopsFile is a path, and the format in which it is decrypted.
type sopsFile struct {
	path   string
	format sopsfile.Format
}

// readSops returns the value at a key of a sops file, or the whole file if the secret has no key.
func (r *Reader) readSops(secret source.Secret) (string, error) {
	encrypted, err := r.readOnce(secret.Name)
	if err != nil {
		return "", err
	}
	format, err := chooseFormat(secret, encrypted)
	if err != nil {
		return "", err
	}
	plain, err := r.decryptOnce(sopsFile{path: secret.Name, format: format}, encrypted)
	if err != nil {
		return "", err
	}
	if secret.Key == "" {
		return text.FileValue(string(plain)), nil
	}

	// The sops command encrypts a file as binary if it does not know the extension, whatever is in the file.
	isWhole := format == sopsfile.Binary
	if isWhole {
		format = cmp.Or(sopsfile.Format(secret.Format), sopsfile.FormatInName(secret.Name), format)
	}
	if format == sopsfile.Binary {
		return "", fmt.Errorf("sops has encrypted %s as a whole, so key needs to know what is in it; "+
			"add format: with yaml, json, dotenv or ini, or leave key out to get all of it", secret.Name)
	}

	node, hint := lookUp(parseFields(plain, format), secret.Key)
	switch {
	case node == nil && isWhole:
		// Here the keys are secret too, since a line of a password or a PEM file can look like one.
		return "", fmt.Errorf("%s has no key %q when it is read as %s; correct key or format",
			secret.Name, secret.Key, format)
	case node == nil:
		return "", fmt.Errorf("%s has no key %q%s", secret.Name, secret.Key, hint)
	case node.Kind == document.Scalar:
		return node.Text, nil
	}
	return string(node.JSON()), nil
}

// chooseFormat returns the format in which a file is decrypted. A binary file looks like JSON with the single key
// "data", so there the reference decides.
func chooseFormat(secret source.Secret, encrypted []byte) (sopsfile.Format, error) {
	wanted := sopsfile.Format(secret.Format)
	stored := sopsfile.FormatOf("", encrypted)
	byName := sopsfile.FormatOf(secret.Name, encrypted)

	switch {
	case stored == sopsfile.Binary && secret.Key == "" && wanted == "":
		return byName, nil
	case stored == sopsfile.Binary && secret.Key == "" && wanted == sopsfile.JSON:
		return sopsfile.JSON, nil
	case stored == sopsfile.Binary && secret.Key == sopsfile.BinaryKey && (wanted == "" || wanted == sopsfile.JSON):
		return sopsfile.JSON, nil
	case stored == sopsfile.Binary, stored == "", stored == wanted:
		return stored, nil
	case wanted == "", wanted == byName:
		return byName, nil
	}
	return "", fmt.Errorf("sops has encrypted %s as %s, and not as %s; correct format, or leave it out",
		secret.Name, stored, wanted)
}

// readOnce lets several keys come from a pipe, which can be read only once.
func (r *Reader) readOnce(path string) ([]byte, error) {
	if encrypted, ok := r.encrypted[path]; ok {
		return encrypted, nil
	}
	encrypted, err := fileio.Read(path, document.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the secret: %w", err)
	}
	if r.encrypted == nil {
		r.encrypted = map[string][]byte{}
	}
	r.encrypted[path] = encrypted
	return encrypted, nil
}

func (r *Reader) decryptOnce(file sopsFile, encrypted []byte) ([]byte, error) {
	if plain, ok := r.decrypted[file]; ok {
		return plain, nil
	}
	plain, err := sopsfile.DecryptAs(file.path, encrypted, file.format)
	if err != nil {
		return nil, err
	}
	if r.decrypted == nil {
		r.decrypted = map[sopsFile][]byte{}
	}
	r.decrypted[file] = plain
	return plain, nil
}
