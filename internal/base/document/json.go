package document

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// jsonToYAML respells the strings of valid JSON, because the YAML parser refuses or misreads two things in them:
//   - a surrogate pair such as \ud83d\udea2, which is how Python writes an emoji;
//   - U+0085, U+2028 and U+2029 in a string, which it takes for line breaks.
//
// Every value stays on its line, and nearly always in its column, so that problems point into the user's file.
func jsonToYAML(content []byte) []byte {
	stringLiteral := regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	return stringLiteral.ReplaceAllFunc(content, requote)
}

// requote writes a JSON string with Go's escapes, all of which YAML knows. It pads the result to the old width.
func requote(literal []byte) []byte {
	var value string
	_ = json.Unmarshal(literal, &value) // The whole document is valid JSON.

	quoted := strconv.Quote(value)
	padding := max(0, utf8.RuneCount(literal)-utf8.RuneCountInString(quoted))
	return []byte(quoted + strings.Repeat(" ", padding))
}
