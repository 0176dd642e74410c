package document

import (
	"reflect"
	"slices"
)

// Value is an optional value that remembers where it was written. It is in one of three states: absent, set and valid,
// or set but invalid. Decode has already reported an invalid value, so checks skip it to avoid a second error.
type Value[T any] struct {
	V T
	// Node is nil if the key is absent or null.
	Node *Node
	// Valid is true if the value is set and was decoded without a problem.
	Valid bool
}

// ValueAt returns a valid value that is treated as if it had been written at a position.
func ValueAt[T any](value T, at Position) Value[T] {
	return Value[T]{V: value, Node: &Node{At: at}, Valid: true}
}

// DecodeNode implements Decodable.
func (v *Value[T]) DecodeNode(node *Node, key string, problems *Problems) bool {
	if !node.IsNull() {
		v.Node = node
		v.Valid = Decode(node, key, &v.V, problems)
	}
	return v.Valid
}

// IsSet reports whether a value was written, whether or not it is valid.
func (v Value[T]) IsSet() bool { return v.Node != nil }

// IsInvalid reports whether a value was written, but has a problem.
func (v Value[T]) IsInvalid() bool { return v.IsSet() && !v.Valid }

// At returns where the value was written, or the zero Position if it is absent.
func (v Value[T]) At() Position {
	if v.Node == nil {
		return Position{}
	}
	return v.Node.At
}

// Over returns v if it is set, and otherwise the inherited value.
func (v Value[T]) Over(inherited Value[T]) Value[T] {
	if v.IsSet() {
		return v
	}
	return inherited
}

// Or returns the value if it is valid, and otherwise the default.
func (v Value[T]) Or(defaultValue T) T {
	if v.Valid {
		return v.V
	}
	return defaultValue
}

// Pointer returns a pointer to a copy of the value if it is valid, and otherwise nil.
func (v Value[T]) Pointer() *T {
	if !v.Valid {
		return nil
	}
	return &v.V
}

// Map is a map whose keys the user chooses. It keeps the order of the file.
type Map[T any] []Entry[T]

// Entry is one key of a Map, with its position and its value.
type Entry[T any] struct {
	Key string
	At  Position
	V   T
}

// DecodeNode implements Decodable. An entry whose value has a problem is kept, so that references to it still resolve.
func (m *Map[T]) DecodeNode(node *Node, key string, problems *Problems) bool {
	if !ExpectKind(Mapping, node, key, problems) {
		return false
	}
	if !problems.reserveMemory(node, key, reflect.TypeFor[Entry[T]]()) {
		return false
	}

	*m = slices.Grow(*m, len(node.Fields))
	for _, field := range node.Fields {
		if problems.IsFull() {
			return false
		}
		entry := Entry[T]{Key: field.Key, At: field.At}
		Decode(field.Value, key+"."+field.Key, &entry.V, problems)
		*m = append(*m, entry)
	}
	return true
}

// Keys returns the keys in the order of the file.
func (m Map[T]) Keys() []string {
	keys := make([]string, len(m))
	for i, entry := range m {
		keys[i] = entry.Key
	}
	return keys
}

// Has reports whether the map has a key.
func (m Map[T]) Has(key string) bool {
	return slices.Contains(m.Keys(), key)
}

// ByKey returns the entries as a Go map.
func (m Map[T]) ByKey() map[string]Entry[T] {
	entries := make(map[string]Entry[T], len(m))
	for _, entry := range m {
		entries[entry.Key] = entry
	}
	return entries
}
