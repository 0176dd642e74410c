package changeset

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALikelyRenameComesBeforeTheRefusal(t *testing.T) {
	tests := []struct {
		name       string
		edits      []string
		formerName string
	}{
		{name: "a server", edits: []string{"db:", "pg:"}, formerName: "db"},
		{name: "a resized server", edits: []string{"db:", "pg:", "cx23", "cx33"}, formerName: "db"},
		{name: "a volume", edits: []string{"name: data", "name: rows"}, formerName: "data"},
		{name: "a floating IP", edits: []string{"front:", "edge:"}, formerName: "front"},
	}
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			err := changeSetFor(t, productionSpec, tc.edits).Err()

			require.ErrorContains(t, err, "protect: false")
			firstLine, _, _ := strings.Cut(err.Error(), "\n")
			assert.Contains(t, firstLine, "give it renamed_from: "+tc.formerName+",")
		})
	}
}

func TestALikelyRenameComesBeforeTheAdviceToAllowDestroying(t *testing.T) {
	err := changeSetFor(t, webSpec, []string{"web:", "app:"}).CheckLosses()

	require.Error(t, err)
	assert.Regexp(t, "^pool app .* renamed_from: web, .*\n.*--allow-destroy", err.Error())
}

func TestATaskWithTheSameContentIsALikelyRename(t *testing.T) {
	changes := changeSetFor(t, webSpec, []string{"[os]", "[{name: system, uses: os}]"})

	assertMentions(t, "task system looks like a new name for os", changes.LikelyRenames)
}

func TestAPoolThatHasOnlyShrunkIsNoRename(t *testing.T) {
	anotherPool := "api: {count: 1, type: cx23, image: debian-12, tasks: [os]}, web: {count: 1"

	assert.Empty(t, changeSetFor(t, webSpec, []string{"web: {count: 2", anotherPool}).LikelyRenames)
}
