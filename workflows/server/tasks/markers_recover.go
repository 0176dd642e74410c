package tasks

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// RebuildLedger sets each task's state from the markers that were read on the host, and warns of what they leave open.
func (m *Markers) RebuildLedger(ctx workflow.Context, markers ledger.HostMarkers) {
	// A Hetzner server that has the cluster's labels but none of its files has lost them. Any task may have run there.
	hasLostFiles := !markers.Claimed && m.env.IsHetzner()

	for _, step := range m.inputs.Steps {
		// A local task runs on the worker, and leaves no marker on the host.
		mayHaveRunLocally := step.Local && markers.Claimed
		taskMarkers := m.followRename(step, markers)
		m.ledger.Recover(step.Task, taskMarkers, hasLostFiles || mayHaveRunLocally, m.env.Cause(ctx))
	}

	m.warnOfUnlistedTasks(markers)
	m.warnOfUnknownInputs()
}

// followRename is for a renamed task whose marker still has the former name. It records that name in the ledger, and
// returns the markers as if the marker had the new one. For any other task it returns the markers as they are.
func (m *Markers) followRename(step dag.Step, markers ledger.HostMarkers) ledger.HostMarkers {
	entry := m.ledger.Find(step.Task)
	formerName := cmp.Or(entry.MarkedAs, step.RenamedFrom)

	_, hasFormerMarker := markers.Find(formerName)
	isFormerNameInUse := m.ledger.Find(formerName) != nil
	if !m.inputs.VerifiesTasks || !hasFormerMarker || isFormerNameInUse {
		return markers
	}
	entry.MarkedAs = formerName
	return markers.WithRename(formerName, step.Task)
}

// warnOfUnlistedTasks names the tasks that are installed on the host, and that the spec does not have.
func (m *Markers) warnOfUnlistedTasks(markers ledger.HostMarkers) {
	for _, marker := range markers.Tasks {
		isFormerName := slices.ContainsFunc(m.ledger.Entries, func(entry ledger.Entry) bool {
			return ledger.SameTask(entry.MarkedAs, marker.Task)
		})
		isListed := m.ledger.Find(marker.Task) != nil
		if marker.Content != "" && !isListed && !isFormerName {
			m.env.Warn("task " + marker.Task + " is installed, but not in the spec; " +
				"to have it in the ledger, put it back and recover again")
		}
	}
}

// warnOfUnknownInputs names the completed tasks for which neither the host nor the ledger knows what they were given.
func (m *Markers) warnOfUnknownInputs() {
	if !m.inputs.VerifiesTasks {
		return
	}

	var tasks []string
	for _, step := range m.inputs.Steps {
		entry := m.ledger.Entry(step.Task)
		isTakenAsCurrent := entry.State == ledger.Completed && !entry.Incomplete
		lacksInputs := step.HasInputs && entry.Inputs == ""
		lacksFacts := len(step.Reads) > 0 && entry.Facts == ""
		if isTakenAsCurrent && !step.IgnoresChanges && (lacksInputs || lacksFacts) {
			tasks = append(tasks, step.Task)
		}
	}
	if len(tasks) > 0 {
		m.env.Warn("the secrets, uploads and facts of " + text.List(tasks) + " are unknown, and taken to be the spec's; " +
			"where they may differ, run slipway task update TASK --server " + m.env.Server)
	}
}
