package tasks

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// Markers keeps the ledger and the host's completion markers in agreement, where no script has written the marker.
// A marker is a file in the host's done folder, from which the ledger can be rebuilt if Slipway's state is lost.
type Markers struct {
	env        jobenv.Env
	inputs     Inputs
	connection Connection

	ledger   *ledger.Ledger
	unmarked *[]string
}

// Correct sets the state of one task, or of all, as the operator says. The ledger is what counts, so a host that
// cannot be reached gives only a warning.
func (m *Markers) Correct(ctx workflow.Context) error {
	correction := m.env.Run.Correction
	request := m.newRequest()

	// A correction can remove an entry, so the loop runs over a copy.
	for _, entry := range slices.Clone(m.ledger.Entries) {
		if correction.Task == "" || ledger.SameTask(entry.Task, correction.Task) {
			m.ledger.Correct(entry.Task, correction.State, m.env.Cause(ctx))
			addMarker(&request, entry.Task, m.ledger.Entry(entry.Task).Content)
		}
	}

	if len(request.Tasks) > 0 && request.Target.Dir != "" {
		m.writeOrWarn(ctx, request, "the ledger is corrected")
	}
	return nil
}

// Rewrite writes the markers that a host has lost, for the completed tasks that a forced apply keeps.
func (m *Markers) Rewrite(ctx workflow.Context, tasks []string) error {
	if len(tasks) == 0 {
		return nil
	}

	request := m.newRequest()
	for _, task := range tasks {
		addMarker(&request, task, m.ledger.Entry(task).MarkerContent())
	}
	return m.writeWithRetry(ctx, request, "write the lost markers on "+m.env.Server)
}

// InheritFromImage starts the ledger of a new machine, in which the tasks that its image holds are completed.
// WriteForImageTasks writes their markers, once the host can be reached.
func (m *Markers) InheritFromImage(ctx workflow.Context, baked []changeset.BakedTask) {
	m.ledger.Reset()
	for _, task := range baked {
		entry := m.ledger.Find(task.Task)
		if entry == nil {
			continue
		}

		*m.unmarked = append(*m.unmarked, entry.Task)
		m.ledger.AdoptInstalled(task.Task, task.Content, "in image "+m.env.Host.Hetzner.Image, m.env.Cause(ctx))
		entry.Inputs = task.Inputs
	}
}

// WriteForImageTasks writes the markers of the tasks from the machine's image, so that a recovery finds them like any
// others.
func (m *Markers) WriteForImageTasks(ctx workflow.Context) error {
	if len(*m.unmarked) == 0 {
		return nil
	}

	request := m.newRequest()
	for _, task := range *m.unmarked {
		addMarker(&request, task, m.ledger.Entry(task).Content)
	}
	if err := m.writeWithRetry(ctx, request, "mark the image's tasks on "+m.env.Server); err != nil {
		return err
	}
	*m.unmarked = nil
	return nil
}

// moveRenamed gives renamed tasks markers under their new names, so that renamed_from can leave the spec.
func (m *Markers) moveRenamed(ctx workflow.Context) {
	if !m.inputs.VerifiesTasks {
		return
	}

	var renamed []string
	for _, entry := range m.ledger.Entries {
		if entry.MarkedAs != "" && entry.State == ledger.Completed {
			renamed = append(renamed, entry.Task)
		}
	}
	m.update(ctx, renamed...)
}

// update makes the tasks' markers say what the ledger says, and removes those under their former names. The ledger is
// what counts, so a host that cannot be reached gives only a warning.
func (m *Markers) update(ctx workflow.Context, tasks ...string) {
	request := m.newRequest()
	if len(tasks) == 0 || request.Target.Dir == "" {
		return
	}

	for _, task := range tasks {
		entry := m.ledger.Entry(task)
		addMarker(&request, entry.Task, entry.MarkerContent())

		// The marker under the former name stays if that name has come to be another task's, or this one's again.
		if entry.MarkedAs != "" && !m.ledger.Entry(entry.MarkedAs).HasRun() {
			addMarker(&request, entry.MarkedAs, "")
		}
	}

	written := m.writeOrWarn(ctx, request, "the ledger is up to date")
	if !written {
		return
	}
	for i := range m.ledger.Entries {
		entry := &m.ledger.Entries[i]
		if slices.Contains(tasks, entry.Task) {
			entry.MarkedAs = ""
		}
	}
}

// writeOrWarn makes one try, and reports whether it succeeded. ledgerState is the first clause of the warning.
func (m *Markers) writeOrWarn(ctx workflow.Context, request protocol.WriteMarkersRequest, ledgerState string) bool {
	options := wf.Options("update the completion markers on " + m.env.Server)
	if _, err := wf.Execute(ctx, options, protocol.WriteMarkers, request); err != nil {
		folder := request.Target.Dir + "/done"
		m.env.Warn(ledgerState + ", but not the markers in " + folder + " on the host: " + failure.Message(err))
		return false
	}
	return true
}

func (m *Markers) writeWithRetry(ctx workflow.Context, request protocol.WriteMarkersRequest, summary string) error {
	_, err := wf.ExecuteWithRetry(ctx, m.connection.RetryPolicy(), wf.Options(summary), protocol.WriteMarkers, request)
	return err
}

func (m *Markers) newRequest() protocol.WriteMarkersRequest {
	return protocol.WriteMarkersRequest{Target: m.connection.Target()}
}

// addMarker adds a task to a request. With empty content, the task's marker is removed.
func addMarker(request *protocol.WriteMarkersRequest, task string, content digest.Digest) {
	request.Tasks = append(request.Tasks, task)
	request.Content = append(request.Content, content)
}
