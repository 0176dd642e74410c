package document

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustParse(t *testing.T, source string) *Node {
	t.Helper()
	var problems Problems
	node := Read("f", strings.NewReader(source), &problems)
	require.NoError(t, problems.Err())
	return node
}

func toUTF16(order binary.AppendByteOrder, s string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func nestedLists(depth int) string {
	return strings.Repeat("[", depth) + strings.Repeat("]", depth)
}

func TestEncodingsAndLineEndingsGiveTheSameTree(t *testing.T) {
	const source = "a: Grüße 🚢\nb: |\n  one\n  two\n"
	windows := strings.ReplaceAll(source, "\n", "\r\n")
	for name, file := range map[string]string{
		"plain":                source,
		"byte-order mark":      "\ufeff" + source,
		"CRLF":                 windows,
		"CR":                   strings.ReplaceAll(source, "\n", "\r"),
		"UTF-16LE":             toUTF16(binary.LittleEndian, "\ufeff"+windows),
		"UTF-16BE":             toUTF16(binary.BigEndian, "\ufeff"+windows),
		"document markers":     "---\n" + source + "...\n---\n",
		"JSON in UTF-16":       toUTF16(binary.LittleEndian, "\ufeff"+`{"a":"Grüße \ud83d\udea2","b":"one\ntwo\n"}`),
		"JSON, trailing comma": `{"a":"Grüße 🚢","b":"one\ntwo\n",}`,
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, `{"a":"Grüße 🚢","b":"one\ntwo\n"}`, string(mustParse(t, file).JSON()))
		})
	}
}

func TestJSONMeansWhatItDoesToEncodingJSON(t *testing.T) {
	decode := func(t *testing.T, source string) any {
		decoder := json.NewDecoder(strings.NewReader(source))
		decoder.UseNumber()
		var value any
		require.NoError(t, decoder.Decode(&value))
		return value
	}
	for name, source := range map[string]string{
		"indented with tabs":       "{\n\t\"a\": [\n\t\t1\n\t],\n\t\"b\":\t2\n}",
		"tabs around the document": "\t{\"a\": 1}\n\t\n",
		"an escaped slash":         `{"a\/b": "https:\/\/example.com\/"}`,
		"a surrogate pair":         `{"\ud83d\udea2": "Gr\u00fc\u00dfe \uD83D\uDEA2"}`,
		"an escaped backslash":     `{"a": "\\ud83d\\udea2\\", "b": "\"", "c": "\\\ud83d\udea2"}`,
		"control characters":       `["\b\f\n\r\t\u0000\u0007\u000b\u001b\u007f"]`,
		"Unicode line separators":  "[\"a \u2028 b \u2029 c\u0085d\"]",
		"a long key":               `{"` + strings.Repeat("k", 5000) + `": 1}`,
		"one long line":            `[` + strings.Repeat(`{"a":"b c"},`, 20_000) + `0]`,
		"big and exact numbers":    `[12345678901234567890123, -0, 1.10, 1E+400, 0.1234567890123456789012]`,
		"YAML's syntax as text":    `{"<<": {"a": 1}, "b": "# c", "d": "*e", "": "null", "f": null, "g":true}`,
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, decode(t, source), decode(t, string(mustParse(t, source).JSON())))
		})
	}
}

func TestProblemsHaveAPositionAndAdvice(t *testing.T) {
	aliasBomb := "a0: &a0 [" + strings.Repeat("x", 1000) + "]\n"
	for level := 1; level <= 5; level++ {
		aliases := strings.Repeat(fmt.Sprintf("*a%d,", level-1), 10)
		aliasBomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", level, aliases)
	}
	const wrongEncoding = "f: it is neither UTF-8 nor valid UTF-16 with a byte-order mark; save it as UTF-8"

	for _, test := range []struct{ source, want string }{
		{"a: 1\nb: 2\na: 3", `f:3:1: duplicate key "a", first written on line 1`},
		{"{\"a\": 1,\n \"é\": 2, \"a\": 3}", `f:2:10: duplicate key "a"`},
		{`{"a": "\ud83d\udea2", "a": 3}`, `f:1:23: duplicate key "a"`},
		{"a:\n\tb: 1", "f:2:1: invalid YAML"},
		{"a:\n\tb: 1", "indent with spaces"},
		{"a: [1, 2\nb: 3", "starts on line 1"},
		{"a:\u00a01\nb: 2", "no-break spaces on line 1"},
		{"```yaml\na: 1\n```", "Markdown fence on line 1"},
		{"// note\n{\n \"a\": 1}", "comment on line 1 with #"},
		{"a: *nowhere", "f:1:4: invalid YAML"},
		{"a: 1\nb: caf\xe9", "f:2:7: byte 0xE9 is not text; save the file as UTF-8"},
		{toUTF16(binary.LittleEndian, "\ufeffa: b") + "\x00\xd8", wrongEncoding},
		{toUTF16(binary.LittleEndian, "a: b"), wrongEncoding},
		{"\xff\xfe\x00\x00a\x00\x00\x00", wrongEncoding},
		{"a: 1\n---\nb: 2", "f:3:1: a second YAML document"},
		{"a: !secret x", "f:1:4: YAML reads !secret as a tag"},
		{"a: {{ x }}", "text that starts with {{ needs quotes"},
		{"a: {<<: 1}", "<< merges maps"},
		{"a: &a [*a]", "f:1:8: alias *a stands inside its own anchor"},
		{aliasBomb, "f:5:5: aliases expand this to more than the limit of 8 MiB"},
		{nestedLists(MaxDepth + 1), "f:1:65: nested deeper than the limit of 64"},
		{"a: &a " + nestedLists(MaxDepth-1) + "\nb: [*a]", "f:2:5: nested deeper than the limit of 64"},
		{strings.Repeat("[", 20000), "nested deeper than the limit of 64"},
		{strings.Repeat("#", MaxBytes+1), "f: is larger than the limit of 8 MiB"},
	} {
		var problems Problems
		Read("f", strings.NewReader(test.source), &problems)
		assert.ErrorContains(t, problems.Err(), test.want)
	}
}

func TestTheDeepestAllowedNestingIsRead(t *testing.T) {
	assert.NotNil(t, mustParse(t, nestedLists(MaxDepth)))
}
