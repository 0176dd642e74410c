package document

import (
	"encoding"
	"reflect"
)

// Schema is the part of JSON Schema that describes what Decode accepts.
type Schema struct {
	Dialect    string            `json:"$schema,omitempty"`
	Title      string            `json:"title,omitempty"`
	Type       []string          `json:"type,omitempty"`
	Enum       []*string         `json:"enum,omitempty"`
	AnyOf      []Schema          `json:"anyOf,omitempty"`
	Items      *Schema           `json:"items,omitempty"`
	Properties map[string]Schema `json:"properties,omitempty"`
	Patterns   map[string]Schema `json:"patternProperties,omitempty"`
	// OtherKeys is false for a map that takes no other keys.
	OtherKeys *bool `json:"additionalProperties,omitempty"`
}

// SchemaProvider is a type that knows its own schema.
type SchemaProvider interface{ Schema() Schema }

// SchemaOf returns the schema of what decodes into T. Null is allowed everywhere, as in an overlay.
func SchemaOf[T any]() Schema { return schemaOf(reflect.TypeFor[T]()) }

func schemaOf(t reflect.Type) Schema {
	described, ok := reflect.TypeAssert[SchemaProvider](reflect.New(t))
	if ok {
		return described.Schema()
	}
	isText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	switch {
	case t.Kind() == reflect.Int && !isText:
		return Schema{Type: []string{"integer", "string", "null"}}
	case t.Kind() == reflect.Bool:
		return Schema{Type: []string{"boolean", "string", "null"}}
	case t.Kind() == reflect.Slice:
		return Schema{Type: []string{"array", "null"}, Items: new(schemaOf(t.Elem()))}
	case t.Kind() == reflect.Struct && !isText:
		object := Schema{Type: []string{"object", "null"}, Properties: map[string]Schema{}, Patterns: map[string]Schema{"^x-": {}}, OtherKeys: new(false)}
		for _, field := range keyedFields(t, nil) {
			if !field.unsupported {
				object.Properties[field.key] = schemaOf(t.FieldByIndex(field.index).Type)
			}
		}
		return object
	}
	// Text stays as typed, also where YAML would take it for something else.
	return Schema{Type: []string{"string", "number", "boolean", "null"}}
}

// Schema implements Described.
func (Value[T]) Schema() Schema { return SchemaOf[T]() }

// Schema implements Described.
func (Map[T]) Schema() Schema {
	return Schema{Type: []string{"object", "null"}, Patterns: map[string]Schema{"": SchemaOf[T]()}}
}
