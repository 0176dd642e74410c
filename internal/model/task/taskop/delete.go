package taskop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// withDroppedTasks returns a copy of want that also has the requested tasks that have left the spec. What they depend
// on is not known, so they are deleted before all others, the last one installed first.
func (r Request) withDroppedTasks(want *desired.Cluster, ledgers []ledger.Ledger) *desired.Cluster {
	extended := *want
	extended.Servers = slices.Clone(want.Servers)
	extended.Tasks = slices.Clone(want.Tasks)

	for i, server := range want.Servers {
		var names, formerNames []string
		for _, task := range server.Tasks {
			names = append(names, want.Tasks[task].Name)
			formerNames = append(formerNames, want.Tasks[task].RenamedFrom)
		}

		for _, entry := range newestFirst(ledgers[i].Entries) {
			isThisTask := func(name string) bool { return ledger.SameTask(name, entry.Task) }
			isInSpec := slices.ContainsFunc(names, isThisTask) || slices.ContainsFunc(formerNames, isThisTask)
			if isInSpec || !entry.HasRun() || !r.matches(i, entry.Task) {
				continue
			}
			extended.Servers[i].Tasks = append(slices.Clip(extended.Servers[i].Tasks), len(extended.Tasks))
			extended.Tasks = append(extended.Tasks, storedTask(entry, names))
		}
	}
	return &extended
}

func newestFirst(entries []ledger.Entry) []ledger.Entry {
	return slices.SortedStableFunc(slices.Values(entries), func(a, b ledger.Entry) int {
		return b.StartedAt.Compare(a.StartedAt)
	})
}

// storedTask returns a task that runs from the files that its ledger entry points at. Deletes run in the reverse
// order of dependencies, so it is deleted before the tasks in after.
func storedTask(entry ledger.Entry, after []string) desired.Task {
	return desired.Task{
		Name:   entry.Task,
		After:  after,
		Work:   dag.Work{Profile: entry.Profile, Local: entry.Last.Local, Stored: true},
		Policy: dag.Policy{OnError: dag.Continue, Rollout: dag.Limit{Percent: desired.DefaultBatchPercent}},
	}
}

// selectDeletes selects the matches that have run, and the tasks that depend on them. A dependent on a server that is
// not selected is an error, unless the delete is forced.
func (r Request) selectDeletes(
	want *desired.Cluster, matches []desired.TaskInstance, ledgers []ledger.Ledger,
) (selection, error) {
	hasRun := func(instance desired.TaskInstance) bool {
		task := want.TaskAt(instance)
		record := &ledgers[instance.Server]
		return record.Entry(task.Name).HasRun() || record.Entry(task.RenamedFrom).HasRun()
	}

	selected := selection{}
	deleted := map[desired.TaskInstance]bool{}
	for _, instance := range matches {
		if hasRun(instance) || r.Force {
			selected[instance] = deleteNote(want.TaskAt(instance), false)
			deleted[instance] = true
		}
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("%w: %s has never run on the selected servers; add --force to run delete.sh anyway",
			ErrNoMatch, cmp.Or(r.Task, "any task that they have"))
	}

	for _, dependent := range want.Dependents(deleted) {
		if !hasRun(dependent) {
			continue
		}
		task := want.TaskAt(dependent)
		if r.Selected.Has(dependent.Server) {
			selected[dependent] = deleteNote(task, true)
		} else if !r.Force {
			return nil, fmt.Errorf("%s on %s depends on what this would delete; select that server too, "+
				"or add --force to leave it as it is", task.Name, want.Servers[dependent.Server].Name)
		}
	}
	return selected, nil
}

func deleteNote(task *desired.Task, isDependent bool) string {
	if task.Stored {
		return "has left the spec; from its stored files"
	}

	var notes []string
	if isDependent {
		notes = append(notes, "depends on it, and goes first")
	}
	if !task.HasScript(op.Delete) {
		notes = append(notes, "has no delete.sh, so it is only forgotten")
	}
	return strings.Join(notes, "; ")
}
