package manifests

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
)

type secretData struct {
	Data       map[string][]byte `json:"data"`
	StringData map[string]string `json:"stringData"`
}

// validateKeys does not quote an invalid key, as the API would. Such a key is often a line of a value.
func (s secretData) validateKeys() error {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(s.Data)), maps.Keys(s.StringData))
	for _, key := range keys {
		if len(validation.IsConfigMapKey(key)) > 0 {
			return errors.New("one of its keys is not a name of letters, digits, -, _ and dots; " +
				"in an env file, write only KEY=VALUE on each line, and give a value of several lines a file of its own")
		}
	}
	return nil
}

// mergeStringData moves a Secret's stringData into its data. Server-side apply never removes a key that was set
// through stringData, so a key that the spec drops would otherwise stay.
func mergeStringData(encoded json.RawMessage) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, explainDecodeError(err)
	}
	var secret secretData
	if err := json.Unmarshal(encoded, &secret); err != nil {
		return nil, explainDecodeError(err)
	}
	if err := secret.validateKeys(); err != nil {
		return nil, err
	}
	if len(secret.StringData) == 0 {
		return encoded, nil
	}

	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	data, err := json.Marshal(secret.Data)
	if err != nil {
		return nil, err
	}
	fields["data"] = data
	delete(fields, "stringData")
	return json.Marshal(fields)
}

// SecretValues returns the values of a Secret, both plain and in base64, which no message may contain.
// It returns nil for any other kind.
func (o Object) SecretValues() []string {
	if o.Kind != KindSecret {
		return nil
	}
	var secret secretData
	if err := json.Unmarshal(o.JSON, &secret); err != nil {
		return nil
	}
	var values []string
	for _, value := range secret.Data {
		values = append(values, string(value), base64.StdEncoding.EncodeToString(value))
	}
	return values
}
