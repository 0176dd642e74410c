package payload

import (
	"bytes"
	"errors"
	"slices"
	"text/template/parse"

	"github.com/slipway/slipway/internal/base/document"
)

// maxMessageBytes bounds an error message, which a template can write itself with fail.
const maxMessageBytes = 256 << 10

// execute renders one template in this process, into at most maxBytes. It calls onAction before each action runs.
func execute(
	name string, content []byte, data TemplateData, maxBytes int, onAction func(document.Position),
) templateResult {
	source, fileErr := decodeTemplate(name, content)
	if fileErr != nil {
		return templateResult{Err: fileErr}
	}
	parsed, fileErr := parseTemplate(name, source)
	if fileErr != nil {
		return templateResult{Err: fileErr}
	}

	output := &tracingWriter{
		maxBytes:   maxBytes,
		onAction:   onAction,
		lineStarts: findLineStarts(source),
		sentinels:  map[*byte]document.Position{},
		position:   startOf(name),
	}
	for _, defined := range parsed.Templates() {
		if defined.Tree != nil {
			output.instrument(defined.Root)
		}
	}

	err := parsed.Execute(output, data)
	if err == nil {
		return templateResult{Content: output.buffer.Bytes()}
	}
	fileErr = templateError(err, output.position)
	// The message is not shortened, because that could leave half a secret, which no mask matches.
	if len(fileErr.Message) > maxMessageBytes {
		fileErr.Message = "the template failed, with a message that is too long to show"
	}
	return templateResult{Err: fileErr}
}

// findLineStarts returns the offset of each line.
func findLineStarts(source []byte) []int {
	var starts []int
	offset := 0
	for line := range bytes.Lines(source) {
		starts = append(starts, offset)
		offset += len(line)
	}
	return starts
}

// tracingWriter collects a template's output, and tracks which of its actions is running.
//
// Package template has no hook for that, so instrument puts a sentinel before each action. A sentinel is one byte of
// text, which Write recognizes by its address and leaves out.
type tracingWriter struct {
	buffer   bytes.Buffer
	maxBytes int

	onAction   func(document.Position)
	lineStarts []int
	sentinels  map[*byte]document.Position
	position   document.Position
}

func (w *tracingWriter) instrument(list *parse.ListNode) {
	if list == nil {
		return
	}

	var nodes []parse.Node
	for _, node := range list.Nodes {
		branch := branchOf(node)
		if branch != nil {
			w.instrument(branch.List)
			w.instrument(branch.ElseList)
		}
		if node.Type() != parse.NodeText {
			nodes = append(nodes, w.newSentinel(node.Position()))
		}
		nodes = append(nodes, node)
	}
	list.Nodes = nodes
}

func (w *tracingWriter) newSentinel(pos parse.Pos) parse.Node {
	offset := int(pos)
	line, _ := slices.BinarySearch(w.lineStarts, offset+1)
	column := offset - w.lineStarts[line-1] + 1

	sentinel := make([]byte, 1)
	w.sentinels[&sentinel[0]] = document.Position{File: w.position.File, Line: line, Column: column}
	return &parse.TextNode{NodeType: parse.NodeText, Pos: pos, Text: sentinel}
}

// branchOf returns nil unless the node is an if, a range or a with.
func branchOf(node parse.Node) *parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return &node.BranchNode
	case *parse.RangeNode:
		return &node.BranchNode
	case *parse.WithNode:
		return &node.BranchNode
	default:
		return nil
	}
}

func (w *tracingWriter) Write(data []byte) (int, error) {
	if len(data) == 1 {
		if position, isSentinel := w.sentinels[&data[0]]; isSentinel {
			w.position = position
			w.onAction(position)
			return 1, nil
		}
	}
	if w.buffer.Len()+len(data) > w.maxBytes {
		return 0, errors.New("the result is over the limit of 32 MiB for a folder's templates")
	}
	return w.buffer.Write(data)
}
