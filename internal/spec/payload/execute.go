package payload

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"text/template/parse"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// maxFaultBytes bounds a message that a template makes itself, with fail.
const maxFaultBytes = 256 << 10

// execute renders one template in this process, into at most room bytes. It tells reached of each action before it runs.
func execute(folder string, file taskdir.File, facts TemplateData, room int, reached func(document.Position)) ([]byte, *FileError) {
	parsed, err := Parse(folder, file)
	if fault, failed := errors.AsType[*FileError](err); failed {
		return nil, fault
	}
	shown := path.Join(folder, file.Name)
	out := &output{room: room, reached: reached, marks: map[*byte]document.Position{}, at: startOf(shown)}
	lineStarts := findLineStarts(file.Content)
	for _, defined := range parsed.Templates() {
		if defined.Tree != nil {
			out.markActions(defined.Root, shown, lineStarts)
		}
	}
	err = parsed.Execute(out, facts)
	if err == nil {
		return out.buffer.Bytes(), nil
	}
	fault := locate(out.at, err)
	// Cutting it could leave half a secret, which no mask fits.
	if len(fault.Message) > maxFaultBytes {
		fault.Message = "the template failed, with a message that is too long to show"
	}
	return nil, fault
}

func findLineStarts(content []byte) (starts []int) {
	offset := 0
	for line := range bytes.Lines(content) {
		starts = append(starts, offset)
		offset += len(line)
	}
	return starts
}

// output collects a template's result, and follows where the template is. The template package has no hook
// for that, so a mark stands before each action: a piece of text that output knows by its address, and drops.
type output struct {
	buffer  bytes.Buffer
	room    int
	marks   map[*byte]document.Position
	at      document.Position
	reached func(document.Position)
}

func (o *output) markActions(list *parse.ListNode, file string, lineStarts []int) {
	if list == nil {
		return
	}
	var marked []parse.Node
	for _, node := range list.Nodes {
		branch := branchOf(node)
		if branch != nil {
			o.markActions(branch.List, file, lineStarts)
			o.markActions(branch.ElseList, file, lineStarts)
		}
		if node.Type() != parse.NodeText {
			offset := int(node.Position())
			line, _ := slices.BinarySearch(lineStarts, offset+1)
			mark := make([]byte, 1)
			o.marks[&mark[0]] = document.Position{File: file, Line: line, Column: offset - lineStarts[line-1] + 1}
			marked = append(marked, &parse.TextNode{NodeType: parse.NodeText, Pos: node.Position(), Text: mark})
		}
		marked = append(marked, node)
	}
	list.Nodes = marked
}

func branchOf(node parse.Node) *parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return &node.BranchNode
	case *parse.RangeNode:
		return &node.BranchNode
	case *parse.WithNode:
		return &node.BranchNode
	}
	return nil
}

func (o *output) Write(data []byte) (int, error) {
	if len(data) == 1 {
		if at, isMark := o.marks[&data[0]]; isMark {
			o.at = at
			o.reached(at)
			return 1, nil
		}
	}
	if o.buffer.Len()+len(data) > o.room {
		return 0, errors.New("the result is over the limit of 32 MiB for a folder's templates")
	}
	return o.buffer.Write(data)
}
