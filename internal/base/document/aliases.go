package document

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v4"
)

// maxAliasBytes is how much aliases may add to a text that another parser reads.
const maxAliasBytes = 32 << 20

// CheckAliases guards YAML that goes to another library's parser, which would expand an alias without a limit.
// Any other fault is left for that parser to report.
func CheckAliases(text []byte) error {
	text = ToUTF8(text)
	if !bytes.Contains(text, []byte("&")) || !bytes.Contains(text, []byte("*")) {
		return nil
	}
	counter := aliasCounter{sizes: map[*yaml.Node]int{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for counter.line == 0 {
		var root yaml.Node
		if decoder.Decode(&root) != nil {
			return nil //nolint:nilerr // It is the end, or a fault for the other parser.
		}
		counter.size(&root)
	}
	return fmt.Errorf("by line %d, its aliases expand to more than the limit of 32 MiB; use fewer of them", counter.line)
}

type aliasCounter struct {
	// sizes has each anchor's size, with its aliases expanded.
	sizes map[*yaml.Node]int
	added int
	// line is where the limit was passed, or 0.
	line int
}

func (c *aliasCounter) size(node *yaml.Node) int {
	// Even an empty value takes memory.
	const nodeBytes = 16
	if c.line != 0 {
		return 0
	}
	if node.Kind == yaml.AliasNode {
		size, finished := c.sizes[node.Alias]
		c.added += size
		// An alias inside its own anchor never ends.
		if !finished || c.added > maxAliasBytes {
			c.line = node.Line
		}
		return size
	}
	size := nodeBytes + len(node.Value)
	for _, child := range node.Content {
		size += c.size(child)
	}
	if node.Anchor != "" {
		c.sizes[node] = size
	}
	return size
}
