package source

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePageOfStoredNamesListsAllThatDifferFromTheirGoNames(t *testing.T) {
	var want []string
	for _, c := range Parse(t).constants() {
		kind, expected := expectedStoredName(c)
		stored := strings.ReplaceAll(c.value, "-", "")
		if kind != "" && !strings.EqualFold(stored, expected) {
			want = append(want, fmt.Sprintf("| `%s` | %s | `%s` |", c.value, kind, c.name))
		}
	}
	require.NotEmpty(t, want)

	page, err := os.ReadFile(filepath.Join(root(t), "docs", "internals", "stored-names.md"))
	require.NoError(t, err)
	isNoRow := func(line string) bool { return !strings.HasPrefix(line, "| `") }
	rows := slices.DeleteFunc(strings.Split(string(page), "\n"), isNoRow)

	assert.ElementsMatch(t, want, rows, "list A is from the code, and list B from docs/internals/stored-names.md")
}

// expectedStoredName returns what kind of thing a constant names in Temporal, and the stored name that its Go name
// suggests. The kind is empty for any other constant.
func expectedStoredName(c constant) (kind, name string) {
	if c.dir != "internal/protocol" {
		return "", ""
	}
	if strings.HasSuffix(c.typeName, "Activity") {
		return "activity", c.name
	}
	for _, suffix := range []string{"Workflow", "Signal", "Update", "Query"} {
		stem, hasSuffix := strings.CutSuffix(c.name, suffix)
		if hasSuffix && c.typeName == "" {
			return strings.ToLower(suffix), stem
		}
	}
	return "", ""
}
