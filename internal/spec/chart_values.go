package spec

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/base/document"
)

// asValuesFile returns the tree as Helm would read it from a values file. That is YAML 1.1, in which no is false and
// 0440 is octal. What means the same in the spec keeps its place and spelling, as a release's hash is made of those.
func asValuesFile(node *document.Node, problems *document.Problems) *document.Node {
	if node.Kind == document.Scalar {
		return asValuesScalar(node, problems)
	}
	resolved := &document.Node{Kind: node.Kind, At: node.At}
	for _, item := range node.Items {
		resolved.Items = append(resolved.Items, asValuesFile(item, problems))
	}
	written := map[string]string{}
	for _, field := range node.Fields {
		key := asValuesKey(field, problems)
		other, repeated := written[key]
		if repeated {
			problems.Add(field.At, "Helm reads the keys %s and %s both as %s; put them in quotes", other, field.Key, key)
		}
		written[key] = field.Key
		value := asValuesFile(field.Value, problems)
		resolved.Fields = append(resolved.Fields, document.Field{Key: key, At: field.At, Value: value, Quoted: true})
	}
	return resolved
}

func asValuesScalar(node *document.Node, problems *document.Problems) *document.Node {
	source := node.Text
	switch {
	case node.Tag != "":
		source = node.Tag + " " + strconv.Quote(node.Text)
	case node.Quoted || !mayBeTyped(node.Text):
		return node
	}
	var inFile any
	if err := yaml.Unmarshal([]byte(source), &inFile); err != nil {
		problems.Add(node.At, "Helm cannot take %s as a value; if it is text, put it in quotes", source)
		return node
	}
	text, isText := inFile.(string)
	if isText {
		return &document.Node{At: node.At, Text: text, Quoted: true}
	}
	// Every number reaches a chart as a float64, so 1.0 and 1 are compared as such. JSON has been parsed, so it encodes.
	var inSpec any
	_ = json.Unmarshal(node.JSON(), &inSpec)
	meant, _ := json.Marshal(inFile)
	spelled, _ := json.Marshal(inSpec)
	if bytes.Equal(meant, spelled) {
		return node
	}
	return &document.Node{At: node.At, Text: string(meant)}
}

func asValuesKey(field document.Field, problems *document.Problems) string {
	if field.Quoted || !mayBeTyped(field.Key) {
		return field.Key
	}
	var inFile map[string]int
	err := yaml.Unmarshal([]byte(field.Key+": 0"), &inFile)
	if err == nil {
		for key := range inFile {
			return key
		}
	}
	problems.Add(field.At, "Helm cannot take %s as a key; put it in quotes", field.Key)
	return field.Key
}

// mayBeTyped reports whether an unquoted scalar may be a boolean, a number or a null. Such a scalar can also be parsed
// by itself, without being taken for YAML's syntax.
func mayBeTyped(text string) bool {
	const signs = "+-._"
	return text == "~" || strings.Trim(text, alphanumeric+signs) == "" && strings.Trim(text, signs) != ""
}

// spellOutChartValues rewrites the inline values in a copy of a valid spec, so that they also mean the same as JSON.
func spellOutChartValues(root *document.Node) {
	for _, release := range child(child(root, "kubernetes"), "helm").Fields {
		values := child(release.Value, "values")
		*values = *asValuesFile(values, &document.Problems{})
	}
}

// child returns an empty node if the map has no such key.
func child(node *document.Node, key string) *document.Node {
	for _, field := range node.Fields {
		if field.Key == key {
			return field.Value
		}
	}
	return &document.Node{}
}
