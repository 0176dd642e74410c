package cloudinit

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway/slipway/internal/base/document"
)

// cloud-init reads YAML 1.1, in which no is false and 0644 is octal. So values stay nodes, which keep their spelling.
// No function here changes a node that it is given, and nil counts as an empty map.

// parseYAML returns a document without aliases, merge keys and repeated keys, or nil if it is empty.
func parseYAML(source string) (*yaml.Node, error) {
	if err := document.CheckAliases([]byte(source)); err != nil {
		return nil, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(source), &root); err != nil {
		return nil, err
	}
	if len(root.Content) == 0 {
		return nil, nil
	}
	return expand(root.Content[0]), nil
}

func expand(node *yaml.Node) *yaml.Node {
	switch node.Kind {
	case yaml.AliasNode:
		return expand(node.Alias)
	case yaml.MappingNode:
		return expandMap(node)
	case yaml.SequenceNode:
		list := newList()
		for _, item := range node.Content {
			list.Content = append(list.Content, expand(item))
		}
		return list
	default:
		return copyScalar(node)
	}
}

func copyScalar(node *yaml.Node) *yaml.Node {
	scalar := &yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
	if node.Style&yaml.TaggedStyle != 0 {
		scalar.Tag = node.Tag
		scalar.Style = yaml.TaggedStyle
	}
	if node.Style&^yaml.TaggedStyle != 0 {
		scalar.Style |= yaml.DoubleQuotedStyle
	}
	return scalar
}

func expandMap(node *yaml.Node) *yaml.Node {
	var inherited, own []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := expand(pair[0]), expand(pair[1])
		switch {
		case key.Value != "<<":
			own = append(own, key, value)
		case value.Kind == yaml.MappingNode:
			inherited = append(inherited, value.Content...)
		default:
			for _, base := range slices.Backward(value.Content) {
				inherited = append(inherited, base.Content...)
			}
		}
	}

	expanded := &yaml.Node{Kind: yaml.MappingNode}
	positions := map[string]int{}
	for key, value := range fields(&yaml.Node{Kind: yaml.MappingNode, Content: append(inherited, own...)}) {
		if position, isRepeated := positions[key]; isRepeated {
			expanded.Content[position] = value
			continue
		}
		expanded.Content = append(expanded.Content, newKey(key), value)
		positions[key] = len(expanded.Content) - 1
	}
	return expanded
}

func newKey(key string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: key} }

func newString(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: yaml.DoubleQuotedStyle}
}

func newList(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

// fields yields the keys and values of a map, and nothing for any other node.
func fields(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for i := 1; i < len(node.Content); i += 2 {
			if !yield(node.Content[i-1].Value, node.Content[i]) {
				return
			}
		}
	}
}

func valueAt(node *yaml.Node, key string) *yaml.Node {
	for name, value := range fields(node) {
		if name == key {
			return value
		}
	}
	return nil
}

func scalarAt(node *yaml.Node, key string) string {
	value := valueAt(node, key)
	if value == nil {
		return ""
	}
	return value.Value
}

// with returns a map in which key has this value, or is absent if the value is nil.
func with(node *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	result := &yaml.Node{Kind: yaml.MappingNode}
	if node != nil {
		result.Content = slices.Clone(node.Content)
	}
	for i := 0; i < len(result.Content); i += 2 {
		if result.Content[i].Value != key {
			continue
		}
		result.Content[i+1] = value
		if value == nil {
			result.Content = slices.Delete(result.Content, i, i+2)
		}
		return result
	}
	if value != nil {
		result.Content = append(result.Content, newKey(key), value)
	}
	return result
}

// itemsOf returns the items of a list, the values of a map, or a scalar by itself.
func itemsOf(node *yaml.Node) []*yaml.Node {
	switch {
	case isEmpty(node):
		return nil
	case node.Kind == yaml.ScalarNode:
		return []*yaml.Node{node}
	case node.Kind == yaml.SequenceNode:
		return slices.Clone(node.Content)
	}
	var values []*yaml.Node
	for _, value := range fields(node) {
		values = append(values, value)
	}
	return values
}

func isWord(node *yaml.Node, words ...string) bool {
	return node != nil && node.Kind == yaml.ScalarNode && slices.Contains(words, strings.ToLower(node.Value))
}

func isTrue(node *yaml.Node) bool { return isWord(node, "true", "yes", "on", "1") }

// isPlain reports whether a scalar has neither quotes nor a tag.
func isPlain(node *yaml.Node) bool { return node.Style == 0 }

func isFalse(node *yaml.Node) bool { return isWord(node, "false", "no", "off") && isPlain(node) }

func isNull(node *yaml.Node) bool { return isWord(node, "", "~", "null") && isPlain(node) }

// isEmpty reports whether a value is absent, null, false, or has nothing in it.
func isEmpty(node *yaml.Node) bool {
	switch {
	case node == nil:
		return true
	case node.Kind == yaml.ScalarNode:
		return node.Value == "" || isNull(node) || isFalse(node)
	default:
		return len(node.Content) == 0
	}
}

// isString takes every scalar for a string that is not null or a boolean.
func isString(node *yaml.Node) bool {
	isBoolean := isFalse(node) || (isTrue(node) && isPlain(node))
	return node.Kind == yaml.ScalarNode && !isNull(node) && !isBoolean
}
