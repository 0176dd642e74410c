package server

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// writeMarkers makes the tasks' completion markers say what the ledger does, and removes those under their former
// names. The ledger is what counts, so a host that cannot be reached only earns a warning.
func (j *job) writeMarkers(ctx workflow.Context, tasks ...string) {
	if len(tasks) == 0 || j.server.Dir == "" {
		return
	}
	marks := protocol.WriteMarkersRequest{Target: j.server.Target()}
	for _, task := range tasks {
		entry := j.server.Entry(task)
		marks.Tasks = append(marks.Tasks, entry.Task)
		marks.Content = append(marks.Content, entry.MarkerContent())
		// By now the former name may be another task's, or this one's again.
		if entry.MarkedAs != "" && !j.server.Entry(entry.MarkedAs).HasRun() {
			marks.Tasks = append(marks.Tasks, entry.MarkedAs)
			marks.Content = append(marks.Content, "")
		}
	}
	_, err := wf.Execute(ctx, wf.Options("update the completion markers on "+j.server.Name), protocol.WriteMarkers, marks)
	if err != nil {
		j.warn("the ledger is up to date, but not the markers in " + j.server.Dir + "/done on the host: " + failure.Message(err))
		return
	}
	for i := range j.server.Entries {
		entry := &j.server.Entries[i]
		if slices.Contains(tasks, entry.Task) {
			entry.MarkedAs = ""
		}
	}
}

// moveMarkers gives renamed tasks markers under their new names, so that renamed_from can leave the spec.
func (j *job) moveMarkers(ctx workflow.Context) {
	if !j.VerifiesTasks {
		return
	}
	var renamed []string
	for _, entry := range j.server.Entries {
		if entry.MarkedAs != "" && entry.State == ledger.Completed {
			renamed = append(renamed, entry.Task)
		}
	}
	j.writeMarkers(ctx, renamed...)
}
