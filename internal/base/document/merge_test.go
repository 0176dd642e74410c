package document

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMerge(t *testing.T) {
	replaces := func(path []string, _, _ *Node) bool { return slices.Equal(path, []string{"whole"}) }
	for _, test := range []struct{ base, overlay, want string }{
		{"{a: {x: 1, y: 1}, b: 1}", "{a: {y: 2, z: 2}, c: 2}", `{"a":{"x":1,"y":2,"z":2},"b":1,"c":2}`},
		{"{a: [1, 2]}", "{a: [3]}", `{"a":[3]}`},
		{"{a: 1, b: 1, c: 1}", "{a: null, b: ~, c: 'null', d: null}", `{"c":"null"}`},
		{"{a: {x: 1}}", "a:", `{"a":{"x":1}}`},
		{"{a: 1}", "# only a comment", `{"a":1}`},
		{"{a: &shared {x: 1}, b: *shared}", "{a: {x: 2}}", `{"a":{"x":2},"b":{"x":1}}`},
		{"{whole: {x: 1}}", "{whole: {y: 2}}", `{"whole":{"y":2}}`},
	} {
		merged := Merge(mustParse(t, test.base), mustParse(t, test.overlay), replaces)
		assert.Equal(t, test.want, string(merged.JSON()))
	}
}
