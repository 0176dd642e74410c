// Package document reads YAML and JSON into a tree that keeps the text and the position of every value, so that
// 1.10 stays 1.10 and every error can name its line.
//
// Start with Read, which returns a Node. Merge applies one tree on top of another, and Decode fills a Go struct from a
// tree. All of them add what is wrong to a Problems and continue, so that the user sees every error at once.
package document

import "fmt"

// Limits on one document, with its aliases expanded.
const (
	MaxBytes = 8 << 20
	MaxDepth = 64
)

// Position is a place in a file. Lines and columns count from 1. A Line of zero stands for the whole file.
type Position struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

// StartOf returns the position of a file's first character.
func StartOf(file string) Position {
	return Position{File: file, Line: 1, Column: 1}
}

// String returns FILE:LINE:COLUMN, or only the file.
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

// String returns what messages call the kind.
func (k Kind) String() string {
	return [...]string{"a single value", "a list", "a map"}[k]
}

// Node is one value. An alias shares the node of its anchor, so a parsed tree must not be changed in place.
type Node struct {
	Kind Kind
	At   Position
	// Text is a scalar as it was typed, without its quotes.
	Text string
	// Quoted is true for a scalar that is a string whatever it looks like.
	Quoted bool
	// Tag is set only on a scalar that was written with one, such as !!int.
	Tag string
	// Items are the elements of a list.
	Items []*Node
	// Fields are the entries of a map, in the order of the file.
	Fields []Field
}

// Field is one entry of a map.
type Field struct {
	Key   string
	At    Position
	Value *Node
	// Quoted distinguishes the key "on" from on, which YAML 1.1 reads as a boolean.
	Quoted bool
}

// IsNull reports whether the node is empty or is one of YAML's spellings of null.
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

// IsExplicitNull reports whether null was written out, as opposed to a key with nothing after it.
func (n *Node) IsExplicitNull() bool {
	return n.IsNull() && n.Text != ""
}

// Get returns the value at a path of keys, or nil if there is none. It may be called on nil.
func (n *Node) Get(path ...string) *Node {
	if n == nil || len(path) == 0 {
		return n
	}
	for _, field := range n.Fields {
		if field.Key == path[0] {
			return field.Value.Get(path[1:]...)
		}
	}
	return nil
}
