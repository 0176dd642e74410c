package document

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v4"
)

// parseYAML returns the one document of a file. Empty documents around it are ignored.
func parseYAML(name string, content []byte, problems *Problems) *Node {
	converter := yamlConverter{
		file:     name,
		problems: problems,
		anchors:  map[*yaml.Node]subtree{},
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))

	root := &Node{At: StartOf(name)}
	for {
		var parsed yaml.Node
		err := decoder.Decode(&parsed)
		if errors.Is(err, io.EOF) {
			return root
		}
		if err != nil {
			reportSyntaxError(name, content, err, problems)
			return nil
		}

		next := converter.convert(parsed.Content[0], 1).node
		switch {
		case converter.aborted:
			return nil
		case root.IsNull():
			root = next
		case !next.IsNull():
			problems.Add(next.At, "a second YAML document starts here; put it in its own file and add another -f")
		}
	}
}

// subtree is a node, with the size in bytes and the height that it has once its aliases are expanded.
type subtree struct {
	node   *Node
	size   int
	height int
}

func (s *subtree) countChild(child subtree) {
	s.size += child.size
	s.height = max(s.height, child.height+1)
}

// yamlConverter builds Nodes from the YAML library's nodes. It resolves aliases and merge keys, within the limits.
type yamlConverter struct {
	file     string
	problems *Problems
	// anchors has every anchored node that has been converted completely.
	anchors map[*yaml.Node]subtree
	// aborted is true after a problem that makes the whole tree unusable.
	aborted bool
}

func (c *yamlConverter) convert(source *yaml.Node, depth int) subtree {
	at := Position{File: c.file, Line: source.Line, Column: source.Column}
	if c.aborted {
		return subtree{node: &Node{At: at}, size: 1}
	}
	c.checkTag(source, at)

	var result subtree
	switch source.Kind {
	case yaml.AliasNode:
		result = c.resolveAlias(source, at)
	case yaml.SequenceNode:
		result = c.convertList(source, at, depth)
	case yaml.MappingNode:
		result = c.convertMapping(source, at, depth)
	default:
		result = convertScalar(source, at)
	}

	c.checkLimits(result, at, depth)
	if source.Anchor != "" {
		c.anchors[source] = result
	}
	return result
}

func (c *yamlConverter) checkTag(source *yaml.Node, at Position) {
	standard := []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!merge"}
	if hasTag(source) && !slices.Contains(standard, source.Tag) {
		c.problems.Add(at, "YAML reads %s as a tag, and none is supported; if it is text, put it in quotes", source.Tag)
	}
}

// hasTag reports whether the tag was written in the file, and not inferred by the parser.
func hasTag(source *yaml.Node) bool {
	return source.Style&yaml.TaggedStyle != 0
}

func (c *yamlConverter) checkLimits(result subtree, at Position, depth int) {
	if c.aborted {
		return
	}
	switch {
	case depth+result.height-1 > MaxDepth:
		reportTooDeep(at, c.problems)
		c.aborted = true
	case result.size > MaxBytes:
		c.problems.Add(at, "aliases expand this to more than the limit of 8 MiB; use pools and classes for what repeats")
		c.aborted = true
	}
}

func (c *yamlConverter) resolveAlias(source *yaml.Node, at Position) subtree {
	if target, isComplete := c.anchors[source.Alias]; isComplete {
		return target
	}
	c.problems.Add(at, "alias *%s stands inside its own anchor; move it out", source.Value)
	c.aborted = true
	return subtree{node: &Node{At: at}, size: 1}
}

func convertScalar(source *yaml.Node, at Position) subtree {
	node := &Node{At: at, Text: source.Value}
	if hasTag(source) {
		node.Tag = source.Tag
	}
	isQuotedOrBlock := source.Style&^yaml.TaggedStyle != 0
	node.Quoted = isQuotedOrBlock || node.Tag == "!!str"
	return subtree{node: node, size: 1 + len(source.Value)}
}

func (c *yamlConverter) convertList(source *yaml.Node, at Position, depth int) subtree {
	list := &Node{Kind: List, At: at}
	result := subtree{node: list, size: 1, height: 1}
	for _, item := range source.Content {
		child := c.convert(item, depth+1)
		result.countChild(child)
		list.Items = append(list.Items, child.node)
	}
	return result
}

func (c *yamlConverter) convertMapping(source *yaml.Node, at Position, depth int) subtree {
	mapping := mapBuilder{node: &Node{Kind: Mapping, At: at}, seen: map[string]Position{}}
	result := subtree{node: mapping.node, size: 1, height: 1}

	var mergedMaps []*Node
	for pair := range slices.Chunk(source.Content, 2) {
		key := c.convert(pair[0], depth+1)
		value := c.convert(pair[1], depth+1)
		result.countChild(key)
		result.countChild(value)

		isMergeKey := key.node.Text == "<<" && !key.node.Quoted
		switch {
		case key.node.Kind != Scalar:
			c.problems.Add(key.node.At, "a key must be text, not %s; text that starts with {{ needs quotes", key.node.Kind)
		case !isMergeKey:
			mapping.add(Field{Key: key.node.Text, At: key.node.At, Value: value.node, Quoted: key.node.Quoted}, c.problems)
		case value.node.Kind == List:
			mergedMaps = append(mergedMaps, value.node.Items...)
		default:
			mergedMaps = append(mergedMaps, value.node)
		}
	}
	// Merging copies fields, so it must not start on a map that is about to be refused for its size.
	if c.aborted || result.size > MaxBytes {
		return result
	}

	// The map's own keys win over merged ones, and an earlier merged map wins over a later one.
	for _, merged := range mergedMaps {
		if merged.Kind != Mapping {
			c.problems.Add(at, "<< merges maps, but was given %s; point it at the anchor of a map", merged.Kind)
		}
		for _, field := range merged.Fields {
			mapping.addIfAbsent(field)
		}
	}
	return result
}

// mapBuilder collects the fields of a map, keeping the first of each key.
type mapBuilder struct {
	node *Node
	seen map[string]Position
}

func (b mapBuilder) add(field Field, problems *Problems) {
	if first, isDuplicate := b.seen[field.Key]; isDuplicate {
		problems.Add(field.At, "duplicate key %q, first written on line %d; keep one of them", field.Key, first.Line)
	}
	b.addIfAbsent(field)
}

func (b mapBuilder) addIfAbsent(field Field) {
	if _, present := b.seen[field.Key]; present {
		return
	}
	b.seen[field.Key] = field.At
	b.node.Fields = append(b.node.Fields, field)
}
