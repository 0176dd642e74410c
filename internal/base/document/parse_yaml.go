package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

func parseYAML(name string, text []byte, problems *Problems) *Node {
	converter := yamlConverter{file: name, problems: problems, anchors: map[*yaml.Node]*converted{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	root := &Node{At: Position{File: name, Line: 1, Column: 1}}
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return root
		} else if err != nil {
			reportSyntax(name, text, err, problems)
			return nil
		}
		next := converter.convert(doc.Content[0], 1).node
		switch {
		case converter.abandoned:
			return nil
		case root.IsNull():
			root = next
		case !next.IsNull():
			problems.Add(next.At, "a second YAML document starts here; put it in its own file and add another -f")
		}
	}
}

func reportSyntax(name string, text []byte, err error, problems *Problems) {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		problems.Add(Position{File: name}, "invalid YAML: %v", err)
		return
	}
	at := Position{File: name, Line: fault.Mark.Line, Column: fault.Mark.Column}
	if at.Line == 0 {
		at = newCursor(name, text).advance(min(fault.Mark.Index, len(text)))
	}
	if strings.Contains(fault.Message, "max depth") {
		reportTooDeep(at, problems)
		return
	}
	message := "invalid YAML: " + fault.Message
	if fault.ContextMark.Line > 0 && fault.ContextMark.Line != at.Line {
		problems.Add(at, "%s, %s that starts on line %d; %s", message, fault.ContextMsg, fault.ContextMark.Line, syntaxCure(text, at))
		return
	}
	problems.Add(at, "%s; %s", message, syntaxCure(text, at))
}

// syntaxCure looks upwards from the error, since the parser often notices a fault some lines late.
func syntaxCure(text []byte, at Position) string {
	lines := strings.Split(string(text), "\n")
	for number := min(at.Line, len(lines)); number > max(0, at.Line-3); number-- {
		line := strings.TrimLeft(lines[number-1], " ")
		switch {
		case strings.HasPrefix(line, "\t"):
			return "indent with spaces, not tabs"
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("replace the no-break spaces on line %d with ordinary ones", number)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("remove the Markdown fence on line %d", number)
		case strings.HasPrefix(line, "//"), strings.HasPrefix(line, "/*"):
			return fmt.Sprintf("start the comment on line %d with #", number)
		}
	}
	return "check indentation, quotes and brackets, and quote text that holds : or starts with a symbol"
}

// converted is a node with the size and height that it has once its aliases are expanded.
type converted struct {
	node         *Node
	size, height int
}

func (c *converted) include(child converted) {
	c.size += child.size
	c.height = max(c.height, child.height+1)
}

type yamlConverter struct {
	file      string
	problems  *Problems
	anchors   map[*yaml.Node]*converted
	abandoned bool
}

func (c *yamlConverter) convert(source *yaml.Node, depth int) converted {
	at := Position{File: c.file, Line: source.Line, Column: source.Column}
	result := converted{node: &Node{At: at}, size: 1}
	if c.abandoned {
		return result
	}
	c.checkTag(source, at)
	switch source.Kind {
	case yaml.AliasNode:
		if target, finished := c.anchors[source.Alias]; finished {
			result = *target
		} else {
			c.problems.Add(at, "alias *%s stands inside its own anchor; move it out", source.Value)
			c.abandoned = true
		}
	case yaml.SequenceNode:
		result.node.Kind, result.height = List, 1
		for _, item := range source.Content {
			child := c.convert(item, depth+1)
			result.include(child)
			result.node.Items = append(result.node.Items, child.node)
		}
	case yaml.MappingNode:
		result = c.mapping(source, at, depth)
	default:
		result.size += len(source.Value)
		result.node.Text = source.Value
		result.node.Quoted = source.Style&^yaml.TaggedStyle != 0 || source.Style != 0 && source.Tag == "!!str"
		if source.Style&yaml.TaggedStyle != 0 {
			result.node.Tag = source.Tag
		}
	}
	c.checkLimits(result, at, depth)
	if source.Anchor != "" {
		c.anchors[source] = &result
	}
	return result
}

func (c *yamlConverter) checkTag(source *yaml.Node, at Position) {
	if source.Style&yaml.TaggedStyle == 0 {
		return
	}
	switch source.Tag {
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!merge":
	default:
		c.problems.Add(at, "YAML reads %s as a tag, and none is supported; if it is text, put it in quotes", source.Tag)
	}
}

func (c *yamlConverter) checkLimits(result converted, at Position, depth int) {
	switch {
	case c.abandoned:
	case depth+result.height-1 > MaxDepth:
		reportTooDeep(at, c.problems)
		c.abandoned = true
	case result.size > MaxBytes:
		c.problems.Add(at, "aliases expand this to more than the limit of 8 MiB; use pools and classes for what repeats")
		c.abandoned = true
	}
}

func (c *yamlConverter) mapping(source *yaml.Node, at Position, depth int) converted {
	fields := newMapBuilder(at, c.problems)
	result := converted{node: fields.node, size: 1, height: 1}
	var merged []*Node
	for i := 0; i+1 < len(source.Content); i += 2 {
		key, value := c.convert(source.Content[i], depth+1), c.convert(source.Content[i+1], depth+1)
		result.include(key)
		result.include(value)
		switch {
		case key.node.Kind != Scalar:
			c.problems.Add(key.node.At, "a key must be text, not %s; text that starts with {{ needs quotes", key.node.Kind)
		case key.node.Text != "<<" || key.node.Quoted:
			fields.add(Field{Key: key.node.Text, At: key.node.At, Value: value.node, Quoted: key.node.Quoted})
		case value.node.Kind == List:
			merged = append(merged, value.node.Items...)
		default:
			merged = append(merged, value.node)
		}
	}
	if c.abandoned || result.size > MaxBytes {
		return result
	}
	for _, base := range merged {
		if base.Kind != Mapping {
			c.problems.Add(at, "<< merges maps, but was given %s; point it at the anchor of a map", base.Kind)
		}
		for _, field := range base.Fields {
			fields.addIfAbsent(field)
		}
	}
	return result
}
