package document

import (
	"reflect"
	"slices"
)

// Unsupported marks a reserved key. It is refused by name: ignoring, say, a firewall would be unsafe.
type Unsupported struct{}

// Value is an optional value and the node that it came from.
type Value[T any] struct {
	V T
	// Node is nil when the key is absent or null.
	Node *Node
	// Valid is false when the key is absent, or its problem has been reported.
	Valid bool
}

// DecodeNode implements Decodable.
func (v *Value[T]) DecodeNode(node *Node, key string, problems *Problems) bool {
	if !node.IsNull() {
		v.Node, v.Valid = node, Decode(node, key, &v.V, problems)
	}
	return v.Valid
}

// IsSet reports whether a value was written, be it valid or not.
func (v Value[T]) IsSet() bool { return v.Node != nil }

// At is where the value was written.
func (v Value[T]) At() Position {
	if v.Node == nil {
		return Position{}
	}
	return v.Node.At
}

// Over returns v if it was written, and otherwise the inherited value.
func (v Value[T]) Over(inherited Value[T]) Value[T] {
	if v.IsSet() {
		return v
	}
	return inherited
}

// Or returns the value if there is a valid one, and otherwise the default.
func (v Value[T]) Or(fallback T) T {
	if v.Valid {
		return v.V
	}
	return fallback
}

// Map is a map with keys of the user's choosing, in written order.
type Map[T any] []Entry[T]

// Entry is one key of a Map.
type Entry[T any] struct {
	Key string
	At  Position
	V   T
}

// DecodeNode implements Decodable. A key with a bad value stays, so that references to it still resolve.
func (m *Map[T]) DecodeNode(node *Node, key string, problems *Problems) bool {
	if !ExpectKind(Mapping, node, key, problems) || !problems.reserve(node, key, reflect.TypeFor[Entry[T]]()) {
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

// Keys returns the keys in written order.
func (m Map[T]) Keys() []string {
	keys := make([]string, len(m))
	for i, entry := range m {
		keys[i] = entry.Key
	}
	return keys
}

// ByKey indexes the entries.
func (m Map[T]) ByKey() map[string]Entry[T] {
	index := make(map[string]Entry[T], len(m))
	for _, entry := range m {
		index[entry.Key] = entry
	}
	return index
}
