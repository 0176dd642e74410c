package recordings

import (
	"bytes"
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/workflows"
)

// typeNames learns which workflows there are.
type typeNames map[string]bool

func (n typeNames) RegisterWorkflowWithOptions(_ any, options workflow.RegisterOptions) {
	n[options.Name] = true
}

// A failure here means that a workflow which is open in someone's state would get stuck. Guard the change with workflow.GetVersion.
func TestHistoriesOfEarlierBuildsReplay(t *testing.T) {
	paths, err := filepath.Glob("testdata/*/*.json.gz")
	require.NoError(t, err)
	replayer, unseen, open := worker.NewWorkflowReplayer(), typeNames{}, map[string]bool{}
	workflows.Register(replayer)
	workflows.Register(unseen)
	for _, path := range paths {
		packed, err := os.ReadFile(path)
		require.NoError(t, err)
		unpacked, err := gzip.NewReader(bytes.NewReader(packed))
		require.NoError(t, err)
		history, err := client.HistoryFromJSON(unpacked, client.HistoryJSONOptions{})
		require.NoError(t, err)
		options := worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: unpacked.Name, RunID: unpacked.Comment}}
		assert.NoError(t, replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history, options), path)
		kind := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName()
		delete(unseen, kind)
		open[kind] = open[kind] || strings.Contains(path, "-running-")
	}
	assert.Empty(t, unseen, "record a history of these with make record")
	for _, kind := range []string{"Cluster", "Server", "Run", "Blob", "Publisher", "Fleet", "Converge", "Events"} {
		assert.True(t, open[kind], "there is no history of an open %s", kind)
	}
}
