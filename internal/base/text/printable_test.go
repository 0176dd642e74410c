package text

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPrintable(t *testing.T) {
	for name, test := range map[string]struct{ output, want string }{
		"plain text":                 {"a\tGrüße 🚢\n", "a\tGrüße 🚢\n"},
		"colours":                    {"\x1b[1;31mred\x1b[0m", "red"},
		"a window title":             {"\x1b]0;title\atext", "text"},
		"a character set":            {"\x1b(Btext", "text"},
		"control characters":         {"a\a\x00\x7f\u009bb", "ab"},
		"carriage returns":           {"10%\r99%\r\n", "10%\n99%\n"},
		"a sequence that never ends": {"a\x1b]0;title\nerror\x1bP\nlast", "a\nerror\nlast"},
		"invalid bytes":              {"caf\xe9\x1b[0m \x9dok", "caf\ufffd \ufffdok"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, Printable(test.output))
		})
	}
}

func TestLine(t *testing.T) {
	assert.Equal(t, "a b c", Line(" a\n\tb  \x1b[0mc\n", 100))
	assert.Equal(t, "abcdefghij", Line("abcdefghij", 10))
	assert.Equal(t, "abcd…ij", Line("abcdefghij", 9))
}

func TestALongMessageKeepsItsReasons(t *testing.T) {
	filler := strings.Repeat("x", 2000)
	for name, value := range map[string]string{
		"JSON":        `{"args":["a\": }","` + filler + `"]}`,
		"Go's syntax": `core.PodTemplateSpec{Name:"` + filler + `", Spec:(*core.Spec)(nil)}`,
		"a list":      `[{"a": 1}, {"b": "` + filler + `"}]`,
		"a string":    `"a: ` + filler + `"`,
	} {
		t.Run(name, func(t *testing.T) {
			const message = `is invalid: [a: Invalid value: %s: field is immutable, b: Invalid value: 7: too low, ` +
				`c: Unsupported value: %[1]s: use another]; ask for help`
			assert.Equal(t, fmt.Sprintf(message, "…"), Line(fmt.Sprintf(message, value), 300))
		})
	}

	cutElsewhere := Line(`a: Invalid value: {"a": "`+filler+`: field is immutable`, 100)
	assert.Regexp(t, `^a: Invalid value: .*x…x+: field is immutable$`, cutElsewhere)
}

func TestTail(t *testing.T) {
	for _, test := range []struct {
		log          string
		lines, limit int
		want         string
	}{
		{"a\nb\nc\n", 2, 100, "b\nc"},
		{"a\nb\nc", 3, 100, "a\nb\nc"},
		{"\nb", 1, 100, "b"},
		{"first\nsecond\nthird", 9, 10, "third"},
		{"ééééé", 9, 5, "éé"},
		{"\x1b[31mred\x1b[0m\x07\r\n10%\r99%", 9, 100, "red\n10%\n99%"},
		{"", 9, 9, ""},
	} {
		assert.Equal(t, test.want, Tail(test.log, test.lines, test.limit), "%q", test.log)
	}
}

func TestLimitsCountJSONEscapes(t *testing.T) {
	output := strings.Repeat("<\"\xff\x00\u2028", 500)
	for _, truncated := range []string{Line(output, 100), Tail(output, 5, 100)} {
		encoded, err := json.Marshal(truncated)
		require.NoError(t, err)
		assert.InDelta(t, 97, len(encoded), 5)
	}
}
