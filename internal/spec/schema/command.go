package schema

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// Command is a program and its arguments.
type Command []Argument

// DecodeNode implements document.Decodable.
func (c *Command) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar && !node.IsNull() {
		problems.Add(node.At, "%s must be a list of a program and its arguments; write %s", key, commandAsList(node.Text))
		return false
	}
	return document.Decode(node, key, (*[]Argument)(c), problems)
}

// commandAsList returns the YAML list that does what a shell would do with a command line.
func commandAsList(line string) string {
	line = strings.TrimSpace(line)
	words := strings.Fields(line)
	startsWithAssignment := len(words) > 0 && strings.Contains(words[0], "=")
	if startsWithAssignment || strings.ContainsAny(line, "|&;<>()$`\\\"'*?[#~!\n") {
		words = []string{"sh", "-c", line}
	}

	plainWord := regexp.MustCompile(`^-{0,2}[\w./][\w./=-]*$`)
	for i, word := range words {
		if !plainWord.MatchString(word) || strings.EqualFold(word, "null") {
			words[i] = strconv.Quote(word)
		}
	}
	return "[" + strings.Join(words, ", ") + "]"
}
