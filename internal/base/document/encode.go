package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// JSON returns the tree as compact JSON. An unquoted scalar that is a JSON literal as typed
// stays one, digit for digit; every other scalar is a string.
func (n *Node) JSON() []byte {
	var out bytes.Buffer
	n.writeJSON(&out)
	return out.Bytes()
}

func (n *Node) writeJSON(out *bytes.Buffer) {
	switch {
	case n.Kind == List:
		out.WriteByte('[')
		for i, item := range n.Items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.writeJSON(out)
		}
		out.WriteByte(']')
	case n.Kind == Mapping:
		out.WriteByte('{')
		for i, field := range n.Fields {
			if i > 0 {
				out.WriteByte(',')
			}
			writeJSONString(out, field.Key)
			out.WriteByte(':')
			field.Value.writeJSON(out)
		}
		out.WriteByte('}')
	case n.IsNull():
		out.WriteString("null")
	case !n.Quoted && json.Valid([]byte(n.Text)):
		out.WriteString(n.Text)
	default:
		writeJSONString(out, n.Text)
	}
}

func writeJSONString(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes, and a buffer always takes it.
	out.Truncate(out.Len() - len("\n"))
}

// YAML returns the tree as YAML that reads back to the same tree.
func (n *Node) YAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(n.yamlNode()), encoder.Close())
	return out.Bytes(), err
}

func (n *Node) yamlNode() *yaml.Node {
	switch n.Kind {
	case List:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range n.Items {
			list.Content = append(list.Content, item.yamlNode())
		}
		return list
	case Mapping:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for _, field := range n.Fields {
			key := Node{Text: field.Key, Quoted: field.Key == "<<" || field.Key == ""}
			if field.Quoted && mayBeNoText(field.Key) {
				key.Quoted = true
			}
			mapping.Content = append(mapping.Content, key.yamlNode(), field.Value.yamlNode())
		}
		return mapping
	default:
		scalar := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
		if n.Quoted || strings.Contains(n.Text, "\n") {
			scalar.Style = yaml.DoubleQuotedStyle
		}
		return scalar
	}
}

// mayBeNoText reports whether YAML 1.1 might read a key without quotes as a boolean, a null or a number.
func mayBeNoText(key string) bool {
	words := []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null", "~"}
	return slices.Contains(words, strings.ToLower(key)) || strings.IndexAny(key, "+-.0123456789") == 0
}
