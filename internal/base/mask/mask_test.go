package mask

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestApply(t *testing.T) {
	masks := Masks{}.Add("pw", "", `it's "quoted"`, "{\n  \"key\": \"long line\"\r\n}\n", "secret", "secret-longer", "pässwort", strings.Repeat("abc", 24))
	for text, want := range map[string]string{
		`+ echo $'p\303\244sswort'`:                                   `+ echo $'***'`,
		strings.Repeat("YWJj", 19) + "\n" + strings.Repeat("YWJj", 5): "***\n***",
		"a pw b":                       "a *** b",
		`+ echo 'it'\''s "quoted"'`:    `+ echo '***'`,
		`{"v":"it's \"quoted\""}`:      `{"v":"***"}`,
		"{\n\"key\": \"long line\"\n}": "{\n***\n}",
		"secret-longer secret":         "*** ***",
		"c2VjcmV0 c2VjcmV0Cg==":        "*** ***",
		"nothing { } here":             "nothing { } here",
	} {
		assert.Equal(t, want, masks.Apply(text))
	}
}
