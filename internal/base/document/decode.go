package document

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// Decodable is a type that reads itself from a node.
type Decodable interface {
	// DecodeNode reports its own problems, and returns whether it got a usable value.
	DecodeNode(node *Node, key string, problems *Problems) bool
}

// Decode fills target from node. Structs name their keys in `key` tags, and embedded structs
// lend theirs; any other key is a problem. Scalars go to strings, integers, booleans and
// encoding.TextUnmarshaler. key is what messages call the value.
func Decode[T any](node *Node, key string, target *T, problems *Problems) bool {
	return decode(node, key, reflect.ValueOf(target).Elem(), problems)
}

func decode(node *Node, key string, target reflect.Value, problems *Problems) bool {
	custom, ok := reflect.TypeAssert[Decodable](target.Addr())
	if ok {
		return custom.DecodeNode(node, key, problems)
	}
	if text, ok := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr()); ok {
		return decodeScalar(node, key, problems, func() error { return text.UnmarshalText([]byte(node.Text)) })
	}
	switch target.Kind() {
	case reflect.Struct:
		return decodeStruct(node, key, target, problems)
	case reflect.Slice:
		return decodeList(node, key, target, problems)
	default:
		return decodeScalar(node, key, problems, func() error { return setBasic(target, node.Text) })
	}
}

// ExpectKind reports whether node has the given shape. Null passes as an empty list or map.
func ExpectKind(kind Kind, node *Node, key string, problems *Problems) bool {
	switch {
	case node.Kind == kind || node.IsNull():
		return true
	case kind == List && node.Kind == Scalar:
		problems.Add(node.At, "%s must be a list; write [%s]", key, node.Text)
	default:
		problems.Add(node.At, "%s must be %s, not %s", key, kind, node.Kind)
	}
	return false
}

func decodeScalar(node *Node, key string, problems *Problems, set func() error) bool {
	if !ExpectKind(Scalar, node, key, problems) {
		return false
	}
	if err := set(); err != nil {
		problems.Add(node.At, "%s: %v", key, err)
		return false
	}
	return true
}

func setBasic(target reflect.Value, text string) error {
	switch target.Kind() {
	case reflect.String:
		if strings.ContainsRune(text, 0) {
			return errors.New("text cannot hold a NUL character; encode it, for example as base64")
		}
		target.SetString(text)
	case reflect.Int:
		number, err := ParseInt(text)
		if err != nil || number < 0 {
			return fmt.Errorf("%q is not a whole number of 0 or more", text)
		}
		target.SetInt(int64(number))
	case reflect.Bool:
		word := strings.ToLower(text)
		yes := slices.Contains([]string{"true", "yes", "on"}, word)
		if !yes && !slices.Contains([]string{"false", "no", "off"}, word) {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		target.SetBool(yes)
	default:
		panic("document: cannot decode into " + target.Type().String())
	}
	return nil
}

// ParseInt reads a decimal integer. It takes 4.0 too, as programs with only one kind of number write it.
func ParseInt(text string) (int, error) {
	number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 32)
	return int(number), err
}

func decodeList(node *Node, key string, target reflect.Value, problems *Problems) bool {
	if !ExpectKind(List, node, key, problems) || !problems.reserve(node, key, target.Type().Elem()) {
		return false
	}
	target.Grow(len(node.Items))
	for _, item := range node.Items {
		if problems.IsFull() {
			return false
		}
		element := reflect.New(target.Type().Elem()).Elem()
		if item.IsNull() {
			problems.Add(item.At, "%s has an empty item; fill it in or remove it", key)
		} else if decode(item, key, element, problems) {
			target.Set(reflect.Append(target, element))
		}
	}
	return true
}

func decodeStruct(node *Node, key string, target reflect.Value, problems *Problems) bool {
	if !ExpectKind(Mapping, node, key, problems) {
		return false
	}
	fields := keyedFields(target.Type(), nil)
	for _, given := range node.Fields {
		i := slices.IndexFunc(fields, func(f keyedField) bool { return f.key == given.Key })
		switch {
		case i >= 0 && fields[i].unsupported:
			problems.Add(given.At, "%q is not supported by this version of Slipway; remove it", given.Key)
		case i >= 0:
			decode(given.Value, given.Key, target.FieldByIndex(fields[i].index), problems)
		case !strings.HasPrefix(given.Key, "x-") && !problems.IsFull():
			problems.Add(given.At, "unknown key %q in %s%s", given.Key, key, text.Suggest(given.Key, supportedKeys(fields)))
		}
	}
	return true
}

type keyedField struct {
	key         string
	index       []int
	unsupported bool
}

func keyedFields(structType reflect.Type, prefix []int) []keyedField {
	var fields []keyedField
	for field := range structType.Fields() {
		index := slices.Concat(prefix, field.Index)
		key := field.Tag.Get("key")
		if key != "" {
			fields = append(fields, keyedField{key: key, index: index, unsupported: field.Type == reflect.TypeFor[Unsupported]()})
		} else if field.Anonymous {
			fields = append(fields, keyedFields(field.Type, index)...)
		}
	}
	return fields
}

func supportedKeys(fields []keyedField) []string {
	var keys []string
	for _, field := range fields {
		if !field.unsupported {
			keys = append(keys, field.key)
		}
	}
	return keys
}
