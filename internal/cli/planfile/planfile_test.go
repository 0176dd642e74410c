package planfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func savedPlan() File {
	var request protocol.Request
	request.Cluster = "shop"
	request.Operation = cluster.Apply
	request.Approved = "digest"
	var s spec.Spec
	s.Environment = "prod"
	return New(&s, request, changeset.ChangeSet{Cluster: "shop"})
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestSavedPlanLoadsUnchanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plan.json")
	require.NoError(t, savedPlan().Save(path))

	loaded, err := Load(path)

	require.NoError(t, err)
	assert.Equal(t, savedPlan(), loaded)
	assert.Equal(t, spec.Identity{Cluster: "shop", Environment: "prod"}, loaded.Identity())
}

func TestSaveOverwritesOnlyPlansAndEmptyFiles(t *testing.T) {
	for _, content := range []string{"", `{"kind": "slipway plan"}`} {
		assert.NoError(t, savedPlan().Save(fileWith(t, content)), content)
	}

	for _, content := range []string{"name: shop\n", `{"name": "shop"}`} {
		path := fileWith(t, content)
		require.ErrorContains(t, savedPlan().Save(path), "exists and is not a saved plan")
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, content, string(after))
	}
}

func TestLoadRefusesOtherFiles(t *testing.T) {
	tests := map[string]struct{ content, want string }{
		"a spec":                 {"name: shop\n", "is not a whole saved plan"},
		"a truncated plan":       {`{"kind": "slipway plan", "form`, "is not a whole saved plan"},
		"a plan with no request": {`{"kind": "slipway plan", "format": 1}`, "is not a whole saved plan"},
		"a newer format":         {`{"kind": "slipway plan", "format": 2, "request": 5}`, "newer Slipway (format 2)"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			_, err := Load(fileWith(t, test.content))
			assert.ErrorContains(t, err, test.want)
		})
	}
}
