// Package taskop works out which tasks on which servers an operation touches.
package taskop

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Request is what slipway task was asked.
type Request struct {
	Op op.Op
	// Task is empty for all tasks.
	Task     string
	Selected dag.Set
	Force    bool
}

// Item is one task on one server that the operation will run for.
type Item struct {
	Server, Task string
	// Note says what is unusual about it.
	Note string
}

// ErrNoMatch is in the error for a request that touches nothing.
var ErrNoMatch = errors.New("nothing matches")

// Select returns the plan that does what is asked. Only a delete needs ledgers, one for each of the plan's servers.
func Select(p *desired.Cluster, request Request, ledgers []ledger.Ledger) (*desired.Cluster, []Item, error) {
	choose := request.chooseScripted
	if request.Op == op.Delete {
		p = request.withStored(p, ledgers)
		choose = func(p *desired.Cluster, matches []desired.TaskInstance) (map[desired.TaskInstance]string, error) {
			return request.chooseDeletes(p, matches, ledgers)
		}
	}
	matches := slices.DeleteFunc(p.TaskInstances(), func(slot desired.TaskInstance) bool { return !request.matches(slot.Server, p.TaskAt(slot).Name) })
	if len(matches) == 0 {
		return nil, nil, request.noMatch(p, ledgers)
	}
	chosen, err := choose(p, matches)
	if err != nil {
		return nil, nil, err
	}
	operations := map[desired.TaskInstance]op.Op{}
	var items []Item
	for _, slot := range p.TaskInstances() {
		if note, runs := chosen[slot]; runs {
			operations[slot], items = request.Op, append(items, Item{Server: p.Servers[slot.Server].Name, Task: p.TaskAt(slot).Name, Note: note})
		}
	}
	narrowed := p.WithOperations(operations, request.Op == op.Install)
	// It is apply that updates. An install only says that a task is outdated.
	for i := range narrowed.Tasks {
		narrowed.Tasks[i].OnChange = ""
	}
	return narrowed, items, nil
}

func (r Request) matches(server int, task string) bool {
	return r.Selected.Has(server) && (r.Task == "" || ledger.SameTask(r.Task, task))
}

func (r Request) noMatch(p *desired.Cluster, ledgers []ledger.Ledger) error {
	for i, l := range ledgers {
		if r.Task != "" && r.Selected.Has(i) && l.Entry(r.Task).Dropped {
			return fmt.Errorf("%s has left the spec; add --force to delete it with the files that it last ran from", r.Task)
		}
	}
	if r.Task == "" || slices.Contains(p.TaskNames(), r.Task) {
		return fmt.Errorf("%w: none of the selected servers has %s", ErrNoMatch, cmp.Or(r.Task, "any task"))
	}
	return fmt.Errorf("%w: no server has a task %q%s", ErrNoMatch, r.Task, text.Suggest(r.Task, p.TaskNames()))
}

// chooseScripted passes over tasks with no script for the operation, unless one was asked for by name.
func (r Request) chooseScripted(p *desired.Cluster, matches []desired.TaskInstance) (map[desired.TaskInstance]string, error) {
	chosen := map[desired.TaskInstance]string{}
	for _, slot := range matches {
		task := p.TaskAt(slot)
		if task.HasScript(r.Op) || r.Op.Uninstalls() {
			chosen[slot] = ""
		} else if r.Task != "" {
			return nil, fmt.Errorf("%s on %s has no %s; add one to %s", task.Name, p.Servers[slot.Server].Name, r.Op.Script(), task.Parts[0].Folder)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%w: no task of the selected servers has a %s", ErrNoMatch, r.Op.Script())
	}
	return chosen, nil
}

// withStored adds the tasks that have left the spec, if they are asked for. What they depend on
// is no longer known, so they go before all others, last-installed first.
func (r Request) withStored(p *desired.Cluster, ledgers []ledger.Ledger) *desired.Cluster {
	extended := *p
	extended.Servers, extended.Tasks = slices.Clone(p.Servers), slices.Clone(p.Tasks)
	for i, server := range p.Servers {
		entries := slices.SortedStableFunc(slices.Values(ledgers[i].Entries), func(a, b ledger.Entry) int { return b.StartedAt.Compare(a.StartedAt) })
		var listedNames, formerNames []string
		for _, task := range server.Tasks {
			listedNames, formerNames = append(listedNames, p.Tasks[task].Name), append(formerNames, p.Tasks[task].RenamedFrom)
		}
		for _, entry := range entries {
			listed := slices.ContainsFunc(slices.Concat(listedNames, formerNames), func(name string) bool { return ledger.SameTask(name, entry.Task) })
			if !r.Force || listed || !entry.HasRun() || !r.matches(i, entry.Task) {
				continue
			}
			extended.Servers[i].Tasks = append(slices.Clip(extended.Servers[i].Tasks), len(extended.Tasks))
			extended.Tasks = append(extended.Tasks, desired.Task{
				Name: entry.Task, After: listedNames, Work: dag.Work{Profile: entry.Profile, Local: entry.Last.Local, Stored: true},
				Policy: dag.Policy{OnError: dag.Continue, Rollout: dag.Limit{Percent: desired.DefaultBatchPercent}},
			})
		}
	}
	return &extended
}

// chooseDeletes adds the dependents. One on a server that is not selected stops the delete, unless it is forced.
func (r Request) chooseDeletes(p *desired.Cluster, matches []desired.TaskInstance, ledgers []ledger.Ledger) (map[desired.TaskInstance]string, error) {
	recorded := func(slot desired.TaskInstance) bool {
		return ledgers[slot.Server].Entry(p.TaskAt(slot).Name).HasRun() || ledgers[slot.Server].Entry(p.TaskAt(slot).RenamedFrom).HasRun()
	}
	chosen, gone := map[desired.TaskInstance]string{}, map[desired.TaskInstance]bool{}
	for _, slot := range matches {
		if recorded(slot) || r.Force {
			chosen[slot], gone[slot] = "", true
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%w: %s has never run on the selected servers; add --force to run delete.sh anyway", ErrNoMatch, cmp.Or(r.Task, "any task that they have"))
	}
	for _, slot := range p.Dependents(gone) {
		switch {
		case !recorded(slot):
		case r.Selected.Has(slot.Server):
			chosen[slot] = "depends on it, and goes first"
		case !r.Force:
			return nil, fmt.Errorf("%s on %s depends on what this would delete; select that server too, or add --force to leave it as it is",
				p.TaskAt(slot).Name, p.Servers[slot.Server].Name)
		}
	}
	for slot, note := range chosen {
		task := p.TaskAt(slot)
		if task.Stored {
			chosen[slot] = "has left the spec; from its stored files"
		} else if !task.HasScript(op.Delete) {
			chosen[slot] = strings.TrimPrefix(note+"; has no delete.sh, so it is only forgotten", "; ")
		}
	}
	return chosen, nil
}
