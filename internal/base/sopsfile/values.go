package sopsfile

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// EncryptedValues returns the values of a decrypted file that its encrypted form does not show, so that they can be
// masked.
func EncryptedValues(name string, encrypted, plain []byte) []string {
	format := FormatOf(name, encrypted)
	isShown := map[string]bool{"": true}
	for _, value := range valuesOf(normalize(encrypted), format) {
		isShown[value] = true
	}

	values := slices.DeleteFunc(valuesOf(normalize(plain), format), func(value string) bool { return isShown[value] })
	slices.Sort(values)
	return slices.Compact(values)
}

func valuesOf(content []byte, format Format) []string {
	switch format {
	case YAML, JSON:
		return yamlValues(content)
	case Dotenv, INI:
		return assignedValues(content)
	default:
		// sops takes any file whose extension it does not know for binary, so this may be in any of the other formats.
		return slices.Concat([]string{string(content)}, yamlValues(content), assignedValues(content))
	}
}

// yamlValues returns the scalars, other than keys, of the documents before the first error.
func yamlValues(content []byte) []string {
	var values []string
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); err != nil {
			return values
		}
		values = appendScalars(values, &root)
	}
}

func appendScalars(values []string, node *yaml.Node) []string {
	if node.Kind == yaml.ScalarNode {
		return append(values, node.Value)
	}
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if !isKey {
			values = appendScalars(values, child)
		}
	}
	return values
}

func assignedValues(content []byte) []string {
	var values []string
	for line := range strings.Lines(string(content)) {
		_, value, _ := strings.Cut(line, "=")
		values = append(values, strings.Trim(strings.TrimSpace(value), `"'`))
	}
	return values
}
