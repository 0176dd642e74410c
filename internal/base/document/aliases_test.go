package document

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCheckAliasesRefusesLargeExpansions(t *testing.T) {
	doubling := "a0: &a0 [x]\n"
	for i := range 70 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	repeated := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]"

	for name, source := range map[string]string{
		"doubling at each level": doubling,
		"in UTF-16":              toUTF16(binary.LittleEndian, "\ufeff"+doubling),
		"after two marks":        "\ufeff\ufeff" + doubling,
		"in the second document": "---\na: b\n---\n" + repeated,
		"an alias inside itself": "&a [*a]",
	} {
		assert.ErrorContains(t, CheckAliases([]byte(source)), "aliases expand", name)
	}
}

func TestCheckAliasesAcceptsEverythingElse(t *testing.T) {
	for _, source := range []string{"", "a: &a {b: c}\nd: {<<: *a}", "a: '& *'", "&* {{"} {
		assert.NoError(t, CheckAliases([]byte(source)), source)
	}
}
