package document

import (
	"bytes"
	"encoding/json"
	"strings"
)

type jsonParser struct {
	tokens   *json.Decoder
	cursor   *cursor
	problems *Problems
}

func parseJSON(name string, text []byte, problems *Problems) *Node {
	parser := jsonParser{tokens: json.NewDecoder(bytes.NewReader(text)), cursor: newCursor(name, text), problems: problems}
	parser.tokens.UseNumber()
	return parser.value(1)
}

func (p jsonParser) value(depth int) *Node {
	start := int(p.tokens.InputOffset())
	for strings.IndexByte(" \t\n,:", p.cursor.text[start]) >= 0 {
		start++
	}
	at := p.cursor.advance(start)
	token, err := p.tokens.Token()
	if err != nil {
		p.problems.Add(at, "invalid JSON: %v", err)
		return nil
	}
	switch token := token.(type) {
	case string:
		return &Node{At: at, Text: token, Quoted: true}
	case json.Delim:
		if depth > MaxDepth {
			reportTooDeep(at, p.problems)
			return nil
		}
		defer func() { _, _ = p.tokens.Token() }() // The closing bracket: the text is known to be valid.
		if token == '[' {
			return p.list(at, depth)
		}
		return p.mapping(at, depth)
	default:
		return &Node{At: at, Text: string(p.cursor.text[start:p.tokens.InputOffset()])}
	}
}

func (p jsonParser) list(at Position, depth int) *Node {
	list := &Node{Kind: List, At: at}
	for p.tokens.More() {
		item := p.value(depth + 1)
		if item == nil {
			return nil
		}
		list.Items = append(list.Items, item)
	}
	return list
}

func (p jsonParser) mapping(at Position, depth int) *Node {
	fields := newMapBuilder(at, p.problems)
	for p.tokens.More() {
		key := p.value(depth + 1)
		if key == nil {
			return nil
		}
		value := p.value(depth + 1)
		if value == nil {
			return nil
		}
		fields.add(Field{Key: key.Text, At: key.At, Value: value, Quoted: true})
	}
	return fields.node
}
