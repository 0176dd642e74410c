// Package document reads YAML and JSON into a tree that keeps every scalar as typed and
// remembers where it stood, merges such trees, and decodes them strictly into Go values.
package document

import "fmt"

// Limits on one document, with its aliases expanded.
const (
	MaxBytes = 8 << 20
	MaxDepth = 64
)

// Position is a place in a file. Lines and columns count from 1.
type Position struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Kind is the shape of a node.
type Kind int

// The shapes of a node.
const (
	Scalar Kind = iota
	List
	Mapping
)

func (k Kind) String() string {
	return [...]string{"a single value", "a list", "a map"}[k]
}

// Node is one value. Aliases share their anchor's node, so a tree is never changed in place.
type Node struct {
	Kind   Kind
	At     Position
	Text   string
	Quoted bool
	Items  []*Node
	Fields []Field
	// Tag is set only on a scalar that was written with one, such as !!int.
	Tag string
}

// Field is one key of a map.
type Field struct {
	Key   string
	At    Position
	Value *Node
	// Quoted tells the key "on" from on, which YAML 1.1 reads as a boolean.
	Quoted bool
}

// IsNull reports whether the node is empty or spells out null.
func (n *Node) IsNull() bool {
	if n.Kind != Scalar || n.Quoted {
		return false
	}
	switch n.Text {
	case "", "~", "null", "Null", "NULL":
		return true
	}
	return false
}

// mapBuilder collects a map's fields and reports keys that stand twice.
type mapBuilder struct {
	node     *Node
	seen     map[string]Position
	problems *Problems
}

func newMapBuilder(at Position, problems *Problems) mapBuilder {
	return mapBuilder{node: &Node{Kind: Mapping, At: at}, seen: map[string]Position{}, problems: problems}
}

func (b mapBuilder) add(field Field) {
	if first, repeated := b.seen[field.Key]; repeated {
		b.problems.Add(field.At, "duplicate key %q, first written on line %d; keep one of them", field.Key, first.Line)
		return
	}
	b.addIfAbsent(field)
}

func (b mapBuilder) addIfAbsent(field Field) {
	if _, present := b.seen[field.Key]; !present {
		b.seen[field.Key] = field.At
		b.node.Fields = append(b.node.Fields, field)
	}
}
