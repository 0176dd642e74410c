package e2e

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/history/v1"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/testsuite/recordings"
)

// recordIfAsked keeps the histories that a test has left in its state directories. It reads Temporal's tables, because
// starting a server would continue interrupted runs.
func (w *workstation) recordIfAsked() {
	if os.Getenv(recordings.Variable) == "" || w.t.Failed() {
		return
	}
	paths, err := filepath.Glob(w.path("*/temporal.db"))
	require.NoError(w.t, err)
	for _, path := range paths {
		db, err := sql.Open("sqlite", path)
		require.NoError(w.t, err)
		aliases := w.searchAttributeAliases(db)
		for _, events := range w.historiesIn(db) {
			for _, event := range events.GetEvents() {
				rename(event.GetWorkflowExecutionStartedEventAttributes().GetSearchAttributes(), aliases)
				rename(event.GetUpsertWorkflowSearchAttributesEventAttributes().GetSearchAttributes(), aliases)
			}
			run := recordings.Of(events)
			if !strings.HasPrefix(run.GetType().GetName(), "temporal-sys-") {
				require.NoError(w.t, recordings.SaveIfRecording([]recordings.Recording{run}))
			}
		}
		require.NoError(w.t, db.Close())
	}
}

func (w *workstation) historiesIn(db *sql.DB) map[string]*history.History {
	// Of the batches of events that were written for one place in a history, the last counts.
	const query = `SELECT tree_id, data, max(txn_id) FROM history_node
GROUP BY tree_id, node_id ORDER BY tree_id, node_id`
	rows, err := db.QueryContext(context.Background(), query)
	require.NoError(w.t, err)
	defer rows.Close()
	runs := map[string]*history.History{}
	for rows.Next() {
		var run string
		var batch []byte
		var transaction int64
		require.NoError(w.t, rows.Scan(&run, &batch, &transaction))
		if runs[run] == nil {
			runs[run] = &history.History{}
		}
		// Merging appends the batch's events to the earlier ones.
		require.NoError(w.t, proto.UnmarshalOptions{Merge: true}.Unmarshal(batch, runs[run]))
	}
	require.NoError(w.t, rows.Err())
	return runs
}

// searchAttributeAliases maps Temporal's columns for search attributes to the names that workflows see.
func (w *workstation) searchAttributeAliases(db *sql.DB) map[string]string {
	var namespace []byte
	row := db.QueryRowContext(context.Background(), "SELECT data FROM namespaces WHERE name = 'default'")
	require.NoError(w.t, row.Scan(&namespace))
	aliases := map[string]string{}
	entry := regexp.MustCompile(`(?s)(Keyword\d+)\x12.(Slipway[A-Z][a-z]+)`)
	for _, match := range entry.FindAllSubmatch(namespace, -1) {
		aliases[string(match[1])] = string(match[2])
	}
	require.NotEmpty(w.t, aliases)
	return aliases
}

func rename(attributes *common.SearchAttributes, aliases map[string]string) {
	fields := attributes.GetIndexedFields()
	for column, name := range aliases {
		if value, found := fields[column]; found {
			fields[name] = value
			delete(fields, column)
		}
	}
}
