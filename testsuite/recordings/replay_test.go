package recordings

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/source"
)

func recordedFiles(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/*/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

// If this test fails, a workflow that an earlier build started would get stuck after an upgrade.
// Guard the change with wf.HasChange.
func TestHistoriesOfEarlierBuildsReplay(t *testing.T) {
	for _, path := range recordedFiles(t) {
		run, err := Load(path)
		require.NoError(t, err)
		assert.NoError(t, run.Replay(), path)
	}
}

func TestEverythingIsInARecording(t *testing.T) {
	recorded := map[string]bool{}
	for _, path := range recordedFiles(t) {
		run, err := Load(path)
		require.NoError(t, err)
		maps.Copy(recorded, run.Features())
	}
	features := slices.Collect(maps.Keys(recorded))
	var missing []string
	expect := func(prefix string, names []string, suffix string) {
		for _, name := range names {
			wanted := prefix + name + suffix
			if !slices.ContainsFunc(features, func(feature string) bool { return strings.HasSuffix(feature, wanted) }) {
				missing = append(missing, strings.TrimPrefix(wanted, ": "))
			}
		}
	}

	product := source.Parse(t)
	expect(": activity ", product.Activities(t), "")
	source.RequireForRelease(t, missing, "record these with make record, as docs/internals/testing.md describes")
	missing = nil

	expect(": signal ", product.WithSuffix(t, "Signal"), "")
	expect(": update ", product.WithSuffix(t, "Update"), "")
	// The operation "list" is only planned, and never starts a run.
	operations := slices.DeleteFunc(product.OfType(t, "Operation"), func(name string) bool { return name == "list" })
	expect("Run: operation ", operations, "")
	expect("", product.WithSuffix(t, "Workflow"), ": is completed")
	longLived := []string{"Cluster", "Server", "Run", "Blob", "Publisher", "Fleet", "Converge"}
	expect("", append(longLived, "Events"), ": is running")
	expect("", longLived, ": is continued")
	expect("", longLived, ": continuation")
	assert.Empty(t, missing,
		"no recorded history has these; record a build with make record, as docs/internals/testing.md describes")
}
