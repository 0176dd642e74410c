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

// extensionPrefix starts the keys that Decode ignores. As in Docker Compose, users put their anchors under them.
const extensionPrefix = "x-"

// Decodable is a type that decodes itself from a node.
type Decodable interface {
	// DecodeNode reports its own problems, and returns whether the value is usable.
	DecodeNode(node *Node, key string, problems *Problems) bool
}

// Decode fills target from node, and returns whether the value is usable. key is what messages call the value.
//
// A struct names its keys in `key` tags, and also has the keys of the structs that it embeds. Any other key is a
// problem, unless it starts with "x-". A scalar decodes into a string, an int, a bool or an encoding.TextUnmarshaler.
func Decode[T any](node *Node, key string, target *T, problems *Problems) bool {
	return decode(node, key, reflect.ValueOf(target).Elem(), problems)
}

func decode(node *Node, key string, target reflect.Value, problems *Problems) bool {
	custom, ok := reflect.TypeAssert[Decodable](target.Addr())
	if ok {
		return custom.DecodeNode(node, key, problems)
	}
	switch {
	case isTextUnmarshaler(target.Type()):
		return decodeScalar(node, key, target, problems)
	case target.Kind() == reflect.Struct:
		return decodeStruct(node, key, target, problems)
	case target.Kind() == reflect.Slice:
		return decodeList(node, key, target, problems)
	default:
		return decodeScalar(node, key, target, problems)
	}
}

func isTextUnmarshaler(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// ExpectKind reports whether node is of the given kind, and adds a problem if it is not. Null passes for any kind.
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

func decodeScalar(node *Node, key string, target reflect.Value, problems *Problems) bool {
	if !ExpectKind(Scalar, node, key, problems) {
		return false
	}
	if err := setScalar(target, node.Text); err != nil {
		problems.Add(node.At, "%s: %v", key, err)
		return false
	}
	return true
}

func setScalar(target reflect.Value, value string) error {
	unmarshaler, ok := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr())
	if ok {
		return unmarshaler.UnmarshalText([]byte(value))
	}

	switch target.Kind() {
	case reflect.String:
		if strings.ContainsRune(value, 0) {
			return errors.New("text cannot hold a NUL character; encode it, for example as base64")
		}
		target.SetString(value)
	case reflect.Int:
		number, err := ParseInt(value)
		if err != nil || number < 0 {
			return fmt.Errorf("%q is not a whole number of 0 or more", value)
		}
		target.SetInt(int64(number))
	case reflect.Bool:
		truth, err := parseBool(value)
		if err != nil {
			return err
		}
		target.SetBool(truth)
	default:
		panic("document: cannot decode into " + target.Type().String())
	}
	return nil
}

// ParseInt parses a decimal integer of up to 32 bits. It also accepts 4.0, which is how programs that have only
// floating-point numbers write 4.
func ParseInt(value string) (int, error) {
	number, err := strconv.ParseInt(strings.TrimSuffix(value, ".0"), 10, 32)
	return int(number), err
}

func parseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", value)
}

// decodeList leaves out the items that have problems.
func decodeList(node *Node, key string, target reflect.Value, problems *Problems) bool {
	elementType := target.Type().Elem()
	if !ExpectKind(List, node, key, problems) {
		return false
	}
	if !problems.reserveMemory(node, key, elementType) {
		return false
	}

	target.Grow(len(node.Items))
	for _, item := range node.Items {
		if problems.IsFull() {
			return false
		}
		if item.IsNull() {
			problems.Add(item.At, "%s has an empty item; fill it in or remove it", key)
			continue
		}
		element := reflect.New(elementType).Elem()
		usable := decode(item, key, element, problems)
		if usable {
			target.Set(reflect.Append(target, element))
		}
	}
	// A list that has lost all its items to problems must not pass for one that was written empty.
	return target.Len() > 0 || len(node.Items) == 0
}

// decodeStruct decodes every known key, even when problems is full, so that a broken spec still gives its name.
func decodeStruct(node *Node, key string, target reflect.Value, problems *Problems) bool {
	if !ExpectKind(Mapping, node, key, problems) {
		return false
	}

	fields := keyedFields(target.Type(), nil)
	for _, given := range node.Fields {
		i := slices.IndexFunc(fields, func(field keyedField) bool { return field.key == given.Key })
		if i >= 0 {
			decode(given.Value, given.Key, target.FieldByIndex(fields[i].index), problems)
			continue
		}
		if !strings.HasPrefix(given.Key, extensionPrefix) && !problems.IsFull() {
			problems.Add(given.At, "unknown key %q in %s%s", given.Key, key, text.Suggest(given.Key, keysOf(fields)))
		}
	}
	return true
}

// keyedField is a struct field that has a `key` tag.
type keyedField struct {
	key string
	// index is the argument for reflect's FieldByIndex.
	index []int
}

func keyedFields(structType reflect.Type, indexPrefix []int) []keyedField {
	var fields []keyedField
	for field := range structType.Fields() {
		index := slices.Concat(indexPrefix, field.Index)
		key := field.Tag.Get("key")
		if key != "" {
			fields = append(fields, keyedField{key: key, index: index})
		} else if field.Anonymous {
			fields = append(fields, keyedFields(field.Type, index)...)
		}
	}
	return fields
}

func keysOf(fields []keyedField) []string {
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.key
	}
	return keys
}
