package document

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAValueIsAbsentValidOrInvalid(t *testing.T) {
	for _, test := range []struct {
		source       string
		isSet, valid bool
		want         int
	}{
		{"x-note: 1", false, false, 7},
		{"count: null", false, false, 7},
		{"count: 4.0", true, true, 4},
		{"count: -1", true, false, 7},
		{"count: [1]", true, false, 7},
	} {
		var problems Problems
		var target struct {
			Count Value[int] `key:"count"`
		}
		Decode(mustParse(t, test.source), "the spec", &target, &problems)

		assert.Equal(t, test.isSet, target.Count.IsSet(), test.source)
		assert.Equal(t, test.valid, target.Count.Valid, test.source)
		assert.Equal(t, test.want, target.Count.Or(7), test.source)
		assert.Equal(t, target.Count.IsInvalid(), problems.Err() != nil, test.source)
	}
}

func TestProblemsAreLimitedInNumberAndLength(t *testing.T) {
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
	Decode(mustParse(t, source.String()), "the spec", &target, &problems)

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
		Decode(mustParse(t, source), "lists", &target, &problems)

		assert.Len(t, problems.List(), 1)
		assert.ErrorContains(t, problems.Err(), want)
	}
}
