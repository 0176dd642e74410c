package server

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// correct sets task states on someone's word. The ledger is what counts, so a host that
// cannot be reached only earns a warning about its markers.
func (j *job) correct(ctx workflow.Context) {
	correction, marks := j.Run.Correction, protocol.WriteMarkersRequest{Target: j.server.Target()}
	for _, entry := range slices.Clone(j.server.Entries) {
		if correction.Task == "" || ledger.SameTask(entry.Task, correction.Task) {
			j.server.Correct(entry.Task, correction.State, j.cause(ctx))
			marks.Tasks, marks.Content = append(marks.Tasks, entry.Task), append(marks.Content, j.server.Entry(entry.Task).Content)
		}
	}
	if len(marks.Tasks) == 0 || j.server.Dir == "" {
		return
	}
	if _, err := wf.Execute(ctx, wf.Options("update the completion markers on "+j.server.Name), protocol.WriteMarkers, marks); err != nil {
		j.warn("the ledger is corrected, but not the markers in " + j.server.Dir + "/done on the host: " + failure.Message(err))
	}
}
