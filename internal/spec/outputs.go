package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// linkOutputs finds the producer of each output that a task reads, and makes the task depend on it.
func (b *taskBuilder) linkOutputs(task *desired.Task, settings *taskSettings, runners map[string][]int) {
	for i := range task.Params {
		written := settings.Params[i].V.output
		if !written.Output.Valid {
			continue
		}
		ref, found := b.splitOutput(written.Output, runners)
		if !found {
			continue
		}
		needs := dependency{Task: optional[identifier]{V: identifier(ref.Task), Node: written.Output.Node, Valid: true}, Server: written.Server}
		isLocal := func(d dependency) bool { return d.Task.V == needs.Task.V && d.selectors() == 0 }
		producers := runners[ref.Task]
		switch {
		case written.Server.IsSet(), slices.ContainsFunc(settings.DependsOn.V, isLocal):
		case len(producers) == 1 && !strings.Contains(b.spec.Desired.Servers[producers[0]].Name, ":"): // A template stands for many.
			needs.Server = optional[string]{V: b.spec.Desired.Servers[producers[0]].Name, Node: written.Output.Node, Valid: true}
		default:
			b.problems.Add(written.Output.At(), "%s run %s; say whose output you mean with server: NAME or, for each server's own, add %[2]s to depends_on",
				text.Count(len(producers), "server"), ref.Task)
			continue
		}
		if ref.Task == task.Name && needs.Server.V != "" && len(runners[ref.Task]) == 1 {
			b.problems.Add(written.Output.At(), "%s cannot read its own output", task.Name)
		}
		ref.Server, task.Params[i].Output, task.HasInputs = needs.Server.V, &ref, true
		if ref.Server != "" || !slices.ContainsFunc(settings.DependsOn.V, isLocal) {
			settings.DependsOn.V = append(settings.DependsOn.V, needs)
		}
		if !settings.DependsOn.IsSet() {
			settings.DependsOn.Node = written.Output.Node
		}
	}
	if len(settings.DependsOn.V) > maxDependencies {
		b.problems.Add(settings.DependsOn.At(), "%s is over the limit of %d dependencies for a task; select servers by pool or role", task.Name, maxDependencies)
	}
}

// splitOutput takes the longest task name that fits, since both halves may hold dots.
func (b *taskBuilder) splitOutput(written optional[string], runners map[string][]int) (desired.OutputRef, bool) {
	for end := len(written.V) - 2; end > 0; end-- {
		task := string(b.spellings[taskdir.NormalizeName(written.V[:end])])
		if written.V[end] == '.' && len(runners[task]) > 0 {
			return desired.OutputRef{Task: task, Name: written.V[end+1:]}, true
		}
	}
	task, name, _ := strings.Cut(written.V, ".")
	if name == "" {
		b.problems.Add(written.At(), "%q is not an output; write TASK.NAME", written.V)
	} else {
		b.problems.Add(written.At(), "no server runs a task %q%s", task, text.Suggest(task, slices.Sorted(maps.Keys(runners))))
	}
	return desired.OutputRef{}, false
}
