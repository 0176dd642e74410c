package recipes

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecipesHaveTheSameCommonFiles(t *testing.T) {
	for name, want := range map[string]int{"common.sh": 8, "objects.jq": 4} {
		copies, err := fs.Glob(Tasks(), "tasks/*/*/"+name)
		require.NoError(t, err)
		require.Len(t, copies, want)
		first, err := Tasks().ReadFile(copies[0])
		require.NoError(t, err)
		for _, path := range copies[1:] {
			copied, err := Tasks().ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, string(first), string(copied), "%s differs from %s", path, copies[0])
		}
	}
}
