package manifests

import (
	"fmt"
	"reflect"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// manifestToJSON refuses a key that is repeated with another value. kubectl would keep the last, so a forgotten ---
// would drop an object, which would then be pruned. A repeat of the same value, as charts render labels, loses nothing.
func manifestToJSON(source []byte) ([]byte, error) {
	encoded, err := yaml.YAMLToJSONStrict(source)
	if err == nil {
		return encoded, nil
	}
	strictErr := err
	encoded, err = yaml.YAMLToJSON(source)
	if err != nil {
		return nil, err
	}

	// The strict parser also mistakes a key that overrides a merged one for a repeat. A MapSlice has no merged keys.
	var root yamlv2.MapSlice
	if err := yamlv2.Unmarshal(source, &root); err != nil {
		return nil, strictErr
	}
	key, hasConflict := findConflictingKey(root)
	if !hasConflict {
		return encoded, nil
	}

	// Only the strict parser knows the lines.
	for line := range strings.Lines(strictErr.Error()) {
		if strings.Contains(line, "key "+key+" already set") {
			return nil, fmt.Errorf("%s, with another value; keep one, or put --- between objects", strings.TrimSpace(line))
		}
	}
	return nil, strictErr
}

// findConflictingKey returns a key that a map in the node has with two values, written as the parser's errors have it.
func findConflictingKey(node any) (key string, isFound bool) {
	var children []any
	switch node := node.(type) {
	case []any:
		children = node
	case yamlv2.MapSlice:
		values := map[string]any{}
		for _, item := range node {
			name := fmt.Sprintf("%#v", item.Key)
			earlier, isRepeated := values[name]
			if isRepeated && !reflect.DeepEqual(earlier, item.Value) {
				return name, true
			}
			values[name] = item.Value
			children = append(children, item.Value)
		}
	}

	for _, child := range children {
		key, isFound = findConflictingKey(child)
		if isFound {
			return key, true
		}
	}
	return "", false
}
