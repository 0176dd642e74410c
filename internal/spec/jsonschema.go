package spec

import "github.com/slipway/slipway/internal/base/document"

// JSONSchema describes the spec's keys and shapes, for editors. It is made from the types that decode the spec.
func JSONSchema() document.Schema {
	schema := document.SchemaOf[file]()
	schema.Dialect, schema.Title = "https://json-schema.org/draft/2020-12/schema", "Slipway cluster spec"
	return schema
}

func nameOr[T any]() document.Schema {
	return document.Schema{AnyOf: []document.Schema{document.SchemaOf[string](), document.SchemaOf[T]()}}
}

func (taskUse) Schema() document.Schema {
	type fields taskUse
	return nameOr[fields]()
}

func (dependency) Schema() document.Schema {
	type fields dependency
	return nameOr[fields]()
}

// Schema allows anything: a parameter may be any map that does not look like a reference.
func (param) Schema() document.Schema {
	return document.Schema{AnyOf: []document.Schema{document.SchemaOf[secretRef](), document.SchemaOf[outputRef](), {}}}
}

func enumOf[T choice](words T) document.Schema {
	var schema document.Schema
	for _, word := range words.choices() {
		schema.Enum = append(schema.Enum, &word)
	}
	schema.Enum = append(schema.Enum, nil)
	return schema
}

func (o onError) Schema() document.Schema     { return enumOf(o) }
func (o onChange) Schema() document.Schema    { return enumOf(o) }
func (k addressKind) Schema() document.Schema { return enumOf(k) }
func (o operation) Schema() document.Schema   { return enumOf(o) }
func (m mode) Schema() document.Schema        { return enumOf(m) }
