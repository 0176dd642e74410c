package document

import "reflect"

// Schema is the subset of JSON Schema that is needed to describe what Decode accepts.
type Schema struct {
	Dialect    string            `json:"$schema,omitempty"`
	Title      string            `json:"title,omitempty"`
	Type       []string          `json:"type,omitempty"`
	Enum       []*string         `json:"enum,omitempty"`
	AnyOf      []Schema          `json:"anyOf,omitempty"`
	Items      *Schema           `json:"items,omitempty"`
	Properties map[string]Schema `json:"properties,omitempty"`
	Patterns   map[string]Schema `json:"patternProperties,omitempty"`
	// AdditionalProperties points at false for a map that takes no other keys.
	AdditionalProperties *bool `json:"additionalProperties,omitempty"`
}

// SchemaProvider is a type that gives its own schema. A Decodable that accepts several shapes implements it.
type SchemaProvider interface{ Schema() Schema }

// SchemaOf returns the schema of what decodes into T. It allows null everywhere, since an overlay removes keys with it.
func SchemaOf[T any]() Schema { return schemaOf(reflect.TypeFor[T]()) }

func schemaOf(t reflect.Type) Schema {
	provider, ok := reflect.TypeAssert[SchemaProvider](reflect.New(t))
	if ok {
		return provider.Schema()
	}

	isText := isTextUnmarshaler(t)
	switch {
	case t.Kind() == reflect.Int && !isText:
		return Schema{Type: []string{"integer", "string", "null"}}
	case t.Kind() == reflect.Bool:
		return Schema{Type: []string{"boolean", "string", "null"}}
	case t.Kind() == reflect.Slice:
		return Schema{Type: []string{"array", "null"}, Items: new(schemaOf(t.Elem()))}
	case t.Kind() == reflect.Struct && !isText:
		return structSchema(t)
	default:
		// Decode takes any scalar as text, also one that an editor sees as a number or a boolean.
		return Schema{Type: []string{"string", "number", "boolean", "null"}}
	}
}

func structSchema(t reflect.Type) Schema {
	properties := map[string]Schema{}
	for _, field := range keyedFields(t, nil) {
		properties[field.key] = schemaOf(t.FieldByIndex(field.index).Type)
	}
	return Schema{
		Type:                 []string{"object", "null"},
		Properties:           properties,
		Patterns:             map[string]Schema{"^" + extensionPrefix: {}},
		AdditionalProperties: new(false),
	}
}

// Schema implements SchemaProvider.
func (Value[T]) Schema() Schema { return SchemaOf[T]() }

// Schema implements SchemaProvider.
func (Map[T]) Schema() Schema {
	return Schema{
		Type:     []string{"object", "null"},
		Patterns: map[string]Schema{"": SchemaOf[T]()},
	}
}
