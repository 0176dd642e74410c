package document

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/slipway/slipway/internal/base/text"
)

// maxAliasBytes is how much aliases may add to YAML that another library parses.
const maxAliasBytes = 32 << 20

// CheckAliases refuses YAML whose aliases expand to too much. Call it before passing a user's file to a library, such
// as Helm or sops, that would expand them until memory runs out. Any other error is left for that library to report.
func CheckAliases(content []byte) error {
	// What Decode refuses is checked as it is, because the other library may still read it.
	decoded, err := text.Decode(content)
	if err == nil {
		content = decoded
	}
	if !bytes.Contains(content, []byte("&")) || !bytes.Contains(content, []byte("*")) {
		return nil
	}

	counter := aliasCounter{anchorSizes: map[*yaml.Node]int{}}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for counter.exceededAtLine == 0 {
		var root yaml.Node
		if err := decoder.Decode(&root); err != nil {
			return nil //nolint:nilerr // This is the end of the file, or an error for the other library to report.
		}
		counter.measure(&root)
	}
	return fmt.Errorf("by line %d, its aliases expand to more than the limit of 32 MiB; use fewer of them",
		counter.exceededAtLine)
}

// aliasCounter adds up what aliases would expand to, without expanding them.
type aliasCounter struct {
	// anchorSizes has the expanded size of every anchored node that has been measured completely.
	anchorSizes map[*yaml.Node]int
	addedBytes  int
	// exceededAtLine is zero until the limit is exceeded.
	exceededAtLine int
}

// measure returns the size of a node with its aliases expanded.
func (c *aliasCounter) measure(node *yaml.Node) int {
	// Even an empty value takes memory.
	const nodeBytes = 16
	if c.exceededAtLine != 0 {
		return 0
	}

	if node.Kind == yaml.AliasNode {
		size, isComplete := c.anchorSizes[node.Alias]
		c.addedBytes += size
		// An alias inside its own anchor would expand for ever.
		if !isComplete || c.addedBytes > maxAliasBytes {
			c.exceededAtLine = node.Line
		}
		return size
	}

	size := nodeBytes + len(node.Value)
	for _, child := range node.Content {
		size += c.measure(child)
	}
	if node.Anchor != "" {
		c.anchorSizes[node] = size
	}
	return size
}
