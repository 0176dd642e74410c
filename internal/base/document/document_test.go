package document

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, source string) *Node {
	t.Helper()
	var problems Problems
	node := Read("f", strings.NewReader(source), &problems)
	require.NoError(t, problems.Err())
	return node
}

func asUTF16(order binary.AppendByteOrder, s string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const source = "a: Grüße 🚢\nb: |\n  one\n  two\n"
	windows := strings.ReplaceAll(source, "\n", "\r\n")
	var utf32 []byte
	for _, r := range "\ufeff" + source {
		utf32 = binary.LittleEndian.AppendUint32(utf32, uint32(r))
	}
	for name, saved := range map[string]string{
		"plain":                source,
		"BOM":                  "\ufeff" + source,
		"CRLF":                 windows,
		"CR":                   strings.ReplaceAll(source, "\n", "\r"),
		"UTF-16LE":             asUTF16(binary.LittleEndian, "\ufeff"+windows),
		"UTF-16BE":             asUTF16(binary.BigEndian, "\ufeff"+windows),
		"UTF-16LE, no BOM":     asUTF16(binary.LittleEndian, source),
		"UTF-16BE, no BOM":     asUTF16(binary.BigEndian, source),
		"UTF-32":               string(utf32),
		"document markers":     "---\n" + source + "...\n---\n",
		"JSON":                 "{\n\t\"a\": \"Gr\\u00fc\\u00dfe \\ud83d\\udea2\",\n\t\"b\": \"one\\ntwo\\n\"\n}",
		"JSON in UTF-16":       asUTF16(binary.LittleEndian, "\ufeff"+`{"a":"Grüße \ud83d\udea2","b":"one\ntwo\n"}`),
		"JSON, trailing comma": `{"a":"Grüße 🚢","b":"one\ntwo\n",}`,
	} {
		assert.Equal(t, `{"a":"Grüße 🚢","b":"one\ntwo\n"}`, string(parse(t, saved).JSON()), name)
	}
}

func TestTreesKeepTextAndSurviveExport(t *testing.T) {
	for source, want := range map[string]string{
		"[1.10, no, 0755, 1e3, 0x1F, 2001-01-01, 12:30, True, true, '1', !!str 2, ~, 12345678901234567890123]": `[1.10,"no","0755",1e3,"0x1F","2001-01-01","12:30","True",true,"1","2",null,12345678901234567890123]`,
		`{"a": 1.10, "b": "<&>\/", "<<": {}, "": []}`:                                                          `{"a":1.10,"b":"<&>/","<<":{},"":[]}`,
		"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}":                                      `{"a":{"x":1,"y":1},"b":{"y":2,"z":2},"c":{"x":3,"y":1,"z":2}}`,
		"a:\nb: ''\nc: ' x '\nd: \"a: b #c\"\nno: 1\n1.10: x":                                                  `{"a":null,"b":"","c":" x ","d":"a: b #c","no":1,"1.10":"x"}`,
	} {
		node := parse(t, source)
		assert.Equal(t, want, string(node.JSON()))
		exported, err := node.YAML()
		require.NoError(t, err)
		assert.Equal(t, want, string(parse(t, string(exported)).JSON()), "%s", exported)
	}
}

func TestFaultsHaveAPlaceAndACure(t *testing.T) {
	bomb := "a0: &a0 [" + strings.Repeat("x", 1000) + "]\n"
	for _, level := range "12345" {
		bomb += "a" + string(level) + ": &a" + string(level) + " [" + strings.Repeat("*a"+string(level-1)+",", 10) + "]\n"
	}
	deep := strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)
	for _, c := range [][2]string{
		{"a: 1\nb: 2\na: 3", `f:3:1: duplicate key "a", first written on line 1`},
		{"{\"a\": 1,\n \"é\": 2, \"a\": 3}", `f:2:10: duplicate key "a"`},
		{"a:\n\tb: 1", "f:2:1: invalid YAML"},
		{"a:\n\tb: 1", "indent with spaces"},
		{"a: [1, 2\nb: 3", "starts on line 1"},
		{"a:\u00a01\nb: 2", "no-break spaces on line 1"},
		{"```yaml\na: 1\n```", "Markdown fence on line 1"},
		{"// note\n{\n \"a\": 1}", "comment on line 1 with #"},
		{"a: *nowhere", "f:1:4: invalid YAML"},
		{"a: 1\nb: caf\xe9", "f:2:7: byte 0xE9 is not text; save the file as UTF-8"},
		{asUTF16(binary.LittleEndian, "\ufeffa: b") + "\x00\xd8", "f:1:5: byte 0xFF is not text"},
		{"a: 1\n---\nb: 2", "f:3:1: a second YAML document"},
		{"a: !secret x", "f:1:4: YAML reads !secret as a tag"},
		{"a: {{ x }}", "text that starts with {{ needs quotes"},
		{"a: {<<: 1}", "<< merges maps"},
		{"a: &a [*a]", "f:1:8: alias *a stands inside its own anchor"},
		{bomb, "f:5:5: aliases expand this to more than the limit of 8 MiB"},
		{deep, "f:1:65: nested deeper than the limit of 64"},
		{"#\n" + deep, "nested deeper than the limit of 64"},
		{"a: &a " + deep[2:len(deep)-2] + "\nb: [*a]", "f:2:5: nested deeper than the limit of 64"},
		{strings.Repeat("[", 20000), "nested deeper than the limit of 64"},
		{strings.Repeat("#", MaxBytes+1), "f: is larger than the limit of 8 MiB"},
	} {
		var problems Problems
		Read("f", strings.NewReader(c[0]), &problems)
		assert.ErrorContains(t, problems.Err(), c[1])
	}
	assert.NotNil(t, parse(t, "#\n"+deep[1:len(deep)-1]))
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ base, overlay, want string }{
		{"{a: {x: 1, y: 1}, b: 1}", "{a: {y: 2, z: 2}, c: 2}", `{"a":{"x":1,"y":2,"z":2},"b":1,"c":2}`},
		{"{a: [1, 2]}", "{a: [3]}", `{"a":[3]}`},
		{"{a: 1, b: 1, c: 1}", "{a: null, b: ~, c: 'null', d: null}", `{"c":"null"}`},
		{"{a: {x: 1}}", "a:", `{"a":{"x":1}}`},
		{"{a: 1}", "# only a comment", `{"a":1}`},
		{"{a: &shared {x: 1}, b: *shared}", "{a: {x: 2}}", `{"a":{"x":2},"b":{"x":1}}`},
	} {
		assert.Equal(t, c.want, string(Merge(parse(t, c.base), parse(t, c.overlay), func([]string, *Node, *Node) bool { return false }).JSON()))
	}
}
