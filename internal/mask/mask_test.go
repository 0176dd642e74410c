package mask

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestApply(t *testing.T) {
	masks := Masks{}.Add("pw", "", `it's "quoted"`, "{\n  \"key\": \"long line\"\r\n}\n", "secret", "secret-longer")
	for text, want := range map[string]string{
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
