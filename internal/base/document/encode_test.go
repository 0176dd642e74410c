package document

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTreesKeepTheirTextThroughExport(t *testing.T) {
	for _, test := range []struct{ source, wantJSON string }{
		{
			"[1.10, no, 0755, 1e3, 0x1F, 2001-01-01, 12:30, True, true, '1', !!str 2, ~, 12345678901234567890123]",
			`[1.10,"no","0755",1e3,"0x1F","2001-01-01","12:30","True",true,"1","2",null,12345678901234567890123]`,
		},
		{
			`{"a": 1.10, "b": "<&>\/", "<<": {}, "": []}`,
			`{"a":1.10,"b":"<&>/","<<":{},"":[]}`,
		},
		{
			"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}",
			`{"a":{"x":1,"y":1},"b":{"y":2,"z":2},"c":{"x":3,"y":1,"z":2}}`,
		},
		{
			"a:\nb: ''\nc: ' x '\nd: \"a: b #c\"\nno: 1\n1.10: x",
			`{"a":null,"b":"","c":" x ","d":"a: b #c","no":1,"1.10":"x"}`,
		},
	} {
		node := mustParse(t, test.source)
		assert.Equal(t, test.wantJSON, string(node.JSON()))

		exported, err := node.YAML()
		require.NoError(t, err)
		assert.Equal(t, test.wantJSON, string(mustParse(t, string(exported)).JSON()), "%s", exported)
	}
}
