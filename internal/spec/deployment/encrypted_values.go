package deployment

import (
	"encoding/json"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/sopsfile"
	"github.com/slipway/slipway/internal/spec/source"
)

// encryptedValues is a values file that is encrypted with sops. It is not among its release's layers until it is
// decrypted, so that a spec loads without the key, and its digest says nothing about the values.
type encryptedValues struct {
	file    source.File
	content []byte
	// index is the file's place among the plain layers.
	index int
}

// DecryptValues returns a release's layers of values with those of its encrypted files in their places, and the values
// that were encrypted.
func (s ReleaseSecrets) DecryptValues(
	plainLayers []json.RawMessage, problems *document.Problems,
) (layers []json.RawMessage, secrets []string) {
	layers = slices.Clone(plainLayers)
	// Going backwards keeps the indexes of the remaining files right.
	for _, encrypted := range slices.Backward(s.encrypted) {
		path := encrypted.file.Path
		plain, err := sopsfile.Decrypt(path, encrypted.content)
		if err != nil {
			problems.Add(encrypted.file.At, "%v", err)
			continue
		}
		decrypted, isValid := parseDecryptedValues(plain)
		if !isValid {
			problems.Add(encrypted.file.At,
				"%s does not decrypt to YAML or JSON with a map of values; see what sops --decrypt prints", path)
		}
		layers = slices.Insert(layers, encrypted.index, decrypted...)
		secrets = append(secrets, sopsfile.EncryptedValues(path, encrypted.content, plain)...)
	}
	return layers, secrets
}

// parseDecryptedValues gives no reason, since the parser's messages can quote the file.
func parseDecryptedValues(plain []byte) (layers []json.RawMessage, isValid bool) {
	if err := document.CheckAliases(plain); err != nil {
		return nil, false
	}
	var problems document.Problems
	layers = parseValues("", plain, &problems)
	return layers, problems.Err() == nil
}
