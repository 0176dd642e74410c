package spec

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
)

// checkUndoneDependencies refuses to build on a task that the same apply takes away.
func (b *taskBuilder) checkUndoneDependencies() {
	p := &b.spec.Desired
	undone := map[desired.TaskInstance]bool{}
	if !slices.ContainsFunc(p.Tasks, func(task desired.Task) bool { return task.Operation.Uninstalls() }) {
		return
	}
	for _, slot := range p.TaskInstances() {
		undone[slot] = p.TaskAt(slot).Operation.Uninstalls()
	}
	for _, slot := range p.Dependents(undone) {
		b.problems.Add(b.settings[p.Servers[slot.Server].Tasks[slot.Position]].DependsOn.At(),
			"%s depends on a task whose operation is delete or reinstall; give it the same operation, or drop the dependency", p.TaskAt(slot).Name)
	}
}

// orderDeletes makes tasks whose operation is delete run after their dependents, not before.
func (l *loader) orderDeletes() {
	p := &l.spec.Desired
	if !slices.ContainsFunc(p.Tasks, func(task desired.Task) bool { return task.Operation == op.Delete }) {
		return
	}
	operations := map[desired.TaskInstance]op.Op{}
	for _, slot := range p.TaskInstances() {
		operations[slot] = p.TaskAt(slot).Operation
	}
	*p = *p.WithOperations(operations, true)
}
