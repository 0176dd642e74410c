package document

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProblemsAreCapped(t *testing.T) {
	var source strings.Builder
	fmt.Fprintf(&source, "count: %s\n", strings.Repeat("x", 1<<20))
	for i := range 10_000 {
		fmt.Fprintf(&source, "key%d: 1\n", i)
	}
	source.WriteString("name: last\n")
	var problems Problems
	var target struct {
		Name  string `key:"name"`
		Count int    `key:"count"`
	}
	Decode(Read("f", strings.NewReader(source.String()), &problems), "the spec", &target, &problems)
	assert.Len(t, problems.List(), maxProblems)
	assert.Contains(t, problems.Summary(), "more than 100 problems")
	assert.Contains(t, problems.List()[0].Message, "is not a whole number")
	assert.Less(t, len(problems.Error()), 10_000)
	assert.Equal(t, "last", target.Name, "a broken spec still says which cluster it is for")
}

func TestDecodingHasALimitOnMemory(t *testing.T) {
	type large struct{ _ [1 << 20]byte }
	items := func(count int) string { return "[" + strings.Repeat("{},", count) + "]" }
	for source, want := range map[string]string{
		"[" + items(100) + "]":                                  "has 100 entries",
		"[&a " + items(60) + strings.Repeat(", *a", 1000) + "]": "limit on memory",
	} {
		var problems Problems
		var target [][]large
		Decode(Read("f", strings.NewReader(source), &problems), "lists", &target, &problems)
		assert.Len(t, problems.List(), 1)
		assert.ErrorContains(t, problems.Err(), want)
	}
}

func TestCheckAliases(t *testing.T) {
	nested := "a0: &a0 [x]\n"
	for i := range 70 {
		nested += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	long := "---\na: b\n---\na: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]"
	for _, bomb := range []string{nested, long, "&a [*a]"} {
		assert.ErrorContains(t, CheckAliases([]byte(bomb)), "aliases expand")
	}
	for _, harmless := range []string{"", "a: &a {b: c}\nd: {<<: *a}", "a: '& *'", "&* {{"} {
		assert.NoError(t, CheckAliases([]byte(harmless)))
	}
}
