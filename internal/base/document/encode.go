package document

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// JSON returns the tree as compact JSON. An unquoted scalar that is a valid JSON literal is copied digit for digit.
// Every other scalar becomes a string.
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
	_ = encoder.Encode(text) // A string always encodes, and writing to a buffer cannot fail.

	// The encoder ends each value with a newline.
	out.Truncate(out.Len() - len("\n"))
}

// YAML returns the tree as YAML that Read parses to the same tree.
func (n *Node) YAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(n.yamlNode()); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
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
			key := Node{Text: field.Key, Quoted: keyNeedsQuotes(field)}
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

// keyNeedsQuotes reports whether a key would mean something else without quotes. That holds for the merge key, for the
// empty key, and for a quoted key that YAML 1.1, and so Helm, might read as a boolean, a null or a number.
func keyNeedsQuotes(field Field) bool {
	if field.Key == "<<" || field.Key == "" {
		return true
	}
	keywords := []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null", "~"}
	isKeyword := slices.Contains(keywords, strings.ToLower(field.Key))
	startsLikeNumber := strings.IndexAny(field.Key, "+-.0123456789") == 0
	return field.Quoted && (isKeyword || startsLikeNumber)
}
