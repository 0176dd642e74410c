package schema

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// Param is a parameter of a task. It is a literal value, a secret or the output of another task.
type Param struct {
	// Value is the text that the script gets. A list or a map is converted to JSON.
	Value string
	// Structured is true if templates get the value as a list, a map or a boolean, and not as text.
	Structured bool
	Secret     SecretRef
	Output     OutputRef
}

// DecodeNode implements document.Decodable.
func (p *Param) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	switch ReferenceOf(node) {
	case EnvReference, FileReference, SopsReference:
		return document.Decode(node, key, &p.Secret, problems)
	case OutputReference:
		document.Decode(node, key, &p.Output, problems)
		if !p.Output.Output.IsSet() {
			problems.Add(node.At, "%s names no output; write {output: TASK.NAME}", key)
		}
		return p.Output.Output.Valid
	case LiteralValue:
		return p.decodeLiteral(node.Fields[0].Value, key, problems)
	default:
		if refuseMisspelledReference(node, key, problems) {
			return false
		}
		refuseNestedReferences(node, key, problems)
		return p.decodeLiteral(node, key, problems)
	}
}

// Schema implements document.SchemaProvider. The empty alternative allows any value.
func (Param) Schema() document.Schema {
	return document.Schema{AnyOf: []document.Schema{document.SchemaOf[SecretRef](), document.SchemaOf[OutputRef](), {}}}
}

func (p *Param) decodeLiteral(node *document.Node, key string, problems *document.Problems) bool {
	value := node.Text
	isCollection := node.Kind != document.Scalar
	if isCollection {
		value = string(node.JSON())
	}

	if strings.ContainsRune(value, 0) {
		problems.Add(node.At, "%s: a variable cannot hold a NUL character; encode it, for example as base64", key)
		return false
	}
	if len(value) > MaxParamBytes {
		problems.Add(node.At, "%s is over the limit of 64 KiB for a parameter; put it in a file in the task's folder", key)
		return false
	}

	// A boolean must stay one, because the text "false" is true to a template's "if".
	booleans := []string{"true", "false", "True", "False", "TRUE", "FALSE"}
	isBoolean := !node.Quoted && slices.Contains(booleans, node.Text)
	p.Value = value
	p.Structured = isCollection || isBoolean
	return true
}

// refuseNestedReferences reports a reference inside a list or a map. It would not be resolved, so with
// {password: {env: PW}} the script would get that very map in place of a password.
func refuseNestedReferences(node *document.Node, key string, problems *document.Problems) {
	children := slices.Clone(node.Items)
	for _, field := range node.Fields {
		children = append(children, field.Value)
	}

	for _, child := range children {
		if looksLikeReference(child) {
			problems.Add(child.At,
				"a reference must be a whole parameter, not a part of %s; "+
					"make it one of its own or, if this is only data, wrap the parameter in {value: ...}",
				key)
		} else if !refuseMisspelledReference(child, "a part of "+key, problems) {
			refuseNestedReferences(child, key, problems)
		}
	}
}

// looksLikeReference reports whether a nested map is probably meant as a reference.
func looksLikeReference(node *document.Node) bool {
	reference := ReferenceOf(node)
	if reference == NoReference || reference == LiteralValue || len(reference.withoutOptions(node.Fields)) > 1 {
		return false
	}

	// Variables have names in upper case, so {env: production} is data.
	name := node.Fields[0].Value.Text
	if reference == EnvReference && name != strings.ToUpper(name) {
		return false
	}
	return document.Decode(node, "", new(Param), &document.Problems{})
}
