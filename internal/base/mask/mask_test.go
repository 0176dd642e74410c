package mask

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestApplyHidesTheFormsThatScriptsPrint(t *testing.T) {
	masks := Masks{}.Add(
		"pw", "", `it's "quoted"`, "{\n  \"key\": \"long line\"\r\n}\n",
		"secret", "secret-longer", "pässwort", strings.Repeat("abc", 24),
	)
	for name, test := range map[string]struct{ text, want string }{
		"a short secret":            {"a pw b", "a *** b"},
		"one secret inside another": {"secret-longer secret", "*** ***"},
		"a shell trace":             {`+ echo 'it'\''s "quoted"'`, `+ echo '***'`},
		"a bash trace in octal":     {`+ echo $'p\303\244sswort'`, `+ echo $'***'`},
		"JSON":                      {`{"v":"it's \"quoted\""}`, `{"v":"***"}`},
		"one line of several":       {"{\n\"key\": \"long line\"\n}", "{\n***\n}"},
		"base64":                    {"c2VjcmV0 c2VjcmV0Cg==", "*** ***"},
		"wrapped base64":            {strings.Repeat("YWJj", 19) + "\n" + strings.Repeat("YWJj", 5), "***\n***"},
		"short lines of a secret":   {"nothing { } here", "nothing { } here"},
	} {
		assert.Equal(t, test.want, masks.Apply(test.text), name)
	}
}

func TestApplyHidesSecretsThatControlCharactersInterrupt(t *testing.T) {
	masks := Masks{}.Add("abcdef", "defghi")
	for name, test := range map[string]struct{ text, want string }{
		"secrets that overlap":                   {"abcdefghi", "***"},
		"a C1 control character":                 {"abc\u0085def", "***"},
		"a sequence that takes the first letter": {"\x1b[abcdef", "\x1b[***"},
		"other colours stay":                     {"\x1b[1mbold\x1b[0m abc\x1b[Kdef", "\x1b[1mbold\x1b[0m ***"},
		"a title that is not ASCII":              {"abc\x1b]0;“title”\adef", "***"},
		"after a title without an end":           {"\x1b]0;title\nabc\x1b[0mdef", "\x1b]0;title\n***"},
		"after a device string without an end":   {"\x1bPq abc\x1b[0mdef", "\x1bPq ***"},
	} {
		assert.Equal(t, test.want, masks.Apply(test.text), name)
	}
}

func TestLineHidesASecretThatJoiningLinesProduces(t *testing.T) {
	assert.Equal(t, "say ***", Masks{}.Add("open sesame").Line("say open\n  sesame", 100))
}
