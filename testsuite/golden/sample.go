package golden

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/slipway/slipway/testsuite/source"
)

// separator separates the allowed values of a string type in a sample.
const separator = " | "

// sampler builds a value in which every field is filled. Each value depends only on the field's type, so that Go names
// and the order of fields can change.
type sampler struct {
	// choices holds the constants of each string type.
	choices map[source.TypeName][]string
	structs map[source.TypeName]bool
	// depth counts the values of each type that are being filled. It stops the recursion in a recursive type.
	depth map[reflect.Type]int
}

func newSampler(product source.Product) *sampler {
	return &sampler{choices: product.Choices(), structs: map[source.TypeName]bool{}, depth: map[reflect.Type]int{}}
}

func (s *sampler) of(format reflect.Type) any {
	sample := reflect.New(format)
	s.fill(sample.Elem())
	return sample.Interface()
}

func (s *sampler) fill(value reflect.Value) {
	if s.depth[value.Type()] > 1 || value.CanInterface() && fillParsed(value.Addr().Interface()) {
		return
	}
	s.depth[value.Type()]++
	defer func() { s.depth[value.Type()]-- }()
	switch {
	case value.Kind() == reflect.Struct:
		s.fillStruct(value)
	case value.Kind() == reflect.String:
		// Every string also allows "text", so that adding a type's first constant is compatible.
		value.SetString(strings.Join(slices.Concat([]string{"text"}, s.choices[source.NameOf(value.Type())]), separator))
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		value.SetInt(-int64(value.Type().Bits()))
	case value.CanUint():
		value.SetUint(uint64(value.Type().Bits()))
	case value.CanFloat():
		value.SetFloat(0.5)
	default:
		s.fillContainer(value)
	}
}

func (s *sampler) fillStruct(value reflect.Value) {
	s.structs[source.NameOf(value.Type())] = true
	for field, part := range value.Fields() {
		promotes := field.Anonymous && field.Type.Kind() == reflect.Struct
		if field.Tag.Get("json") != "-" && (field.IsExported() || promotes) {
			s.fill(part)
		}
	}
}

func (s *sampler) fillContainer(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		s.fill(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		s.fill(value.Index(0))
	case reflect.Array:
		for i := range value.Len() {
			s.fill(value.Index(i))
		}
	case reflect.Map:
		key := reflect.New(value.Type().Key()).Elem()
		element := reflect.New(value.Type().Elem()).Elem()
		if key.Kind() == reflect.String {
			key.SetString("key")
		} else {
			s.fill(key)
		}
		s.fill(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case reflect.Interface:
		value.Set(reflect.ValueOf("anything"))
	default:
		panic("JSON cannot hold a " + value.Type().String())
	}
}

// fillParsed fills a value whose type parses its own text or JSON, and reports whether the type is such a one.
func fillParsed(pointer any) bool {
	switch target := pointer.(type) {
	case *json.RawMessage:
		*target = json.RawMessage(`{"any":"JSON"}`)
		return true
	case encoding.TextUnmarshaler:
		texts := []string{
			"1m30s", "2030-01-02T03:04:05Z", "192.0.2.1", "192.0.2.0/24",
			"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat("A", 43),
		}
		return slices.ContainsFunc(texts, func(text string) bool { return target.UnmarshalText([]byte(text)) == nil })
	}
	return false
}
