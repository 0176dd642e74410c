package manifests

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
)

// Document is one document of a file, converted to JSON.
type Document struct {
	At   document.Position
	JSON json.RawMessage
}

// ParseDocuments splits a file of YAML or JSON into its documents, and skips the empty ones.
//
// It uses the same parser as kubectl and Helm, and not the one for specs, so that scalars mean what they mean to those
// tools. For example, 0644 is octal.
func ParseDocuments(file string, data []byte, problems *document.Problems) []Document {
	return parseFile(file, data, manifestToJSON, problems)
}

// ParseValues is ParseDocuments for a chart's values. As in Helm, the last of two equal keys counts.
func ParseValues(file string, data []byte, problems *document.Problems) []Document {
	return parseFile(file, data, yaml.YAMLToJSON, problems)
}

// converter turns one document of YAML into JSON.
type converter func(source []byte) ([]byte, error)

func parseFile(file string, data []byte, toJSON converter, problems *document.Problems) []Document {
	decoded, err := text.Decode(data)
	if err != nil {
		problems.Add(document.Position{File: file}, "%v", err)
		return nil
	}
	if !utf8.Valid(decoded) {
		problems.Add(document.Position{File: file}, "is not text; save the file as UTF-8")
		return nil
	}

	content := string(text.NormalizeNewlines(decoded))
	documents := parseJSONStream(file, content)
	if documents != nil {
		return documents
	}
	return parseYAMLStream(file, content, toJSON, problems)
}

// parseJSONStream reads JSON objects that follow each other, of which a YAML parser would see only the first.
// It returns nil if the content is anything else.
func parseJSONStream(file, content string) []Document {
	var documents []Document
	decoder := json.NewDecoder(strings.NewReader(content))
	line := 1
	previousStart := 0
	for strings.TrimSpace(content[decoder.InputOffset():]) != "" {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil
		}
		if value[0] != '{' {
			return nil
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, value); err != nil {
			return nil
		}

		start := int(decoder.InputOffset()) - len(value)
		line += strings.Count(content[previousStart:start], "\n")
		previousStart = start
		documents = append(documents, Document{At: lineStart(file, line), JSON: compact.Bytes()})
	}
	return documents
}

func parseYAMLStream(file, content string, toJSON converter, problems *document.Problems) []Document {
	separator := regexp.MustCompile(`(?m)^(?:---|\.\.\.)(?:[ \t]|$)`)

	var documents []Document
	line := 1
	for _, source := range separator.Split(content, -1) {
		encoded, err := toJSON([]byte(source))
		switch {
		case err != nil:
			addSyntaxProblem(problems, lineStart(file, line), err)
		case string(encoded) != "null":
			documents = append(documents, Document{At: lineStart(file, line+countLeadingBlankLines(source)), JSON: encoded})
		}
		line += strings.Count(source, "\n")
	}
	return documents
}

func lineStart(file string, line int) document.Position {
	return document.Position{File: file, Line: line, Column: 1}
}

// countLeadingBlankLines counts lines with only a comment as blank.
func countLeadingBlankLines(source string) int {
	count := 0
	for line := range strings.Lines(source) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			break
		}
		count++
	}
	return count
}

// addSyntaxProblem converts the parser's line number, which counts from the start of a document, to one in the file.
func addSyntaxProblem(problems *document.Problems, documentStart document.Position, err error) {
	position := documentStart
	message := strings.TrimPrefix(err.Error(), "yaml: ")

	match := regexp.MustCompile(`line (\d+): (.*)`).FindStringSubmatch(message)
	if match != nil {
		lineInDocument, _ := strconv.Atoi(match[1]) // The pattern matches only digits.
		position.Line += lineInDocument - 1
		message = match[2]
	}
	problems.Add(position, "invalid YAML: %s", HideUnknownAnchor(message))
}

// HideUnknownAnchor rewords the error in which a YAML parser quotes an unquoted value that starts with an asterisk.
// Such a value is often a generated password.
func HideUnknownAnchor(message string) string {
	const reworded = "a value starts with * but names no anchor (if it is text, put it in quotes)"
	return regexp.MustCompile(`unknown anchor '[^']*' referenced`).ReplaceAllLiteralString(message, reworded)
}
