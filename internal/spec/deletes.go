package spec

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
)

// checkUndoneDependencies refuses to build on a task that the same apply takes away.
func (b *taskBuilder) checkUndoneDependencies() {
	p := &b.spec.Plan
	undone := map[desired.Slot]bool{}
	if !slices.ContainsFunc(p.Tasks, func(task desired.Task) bool { return task.Operation.Undoes() }) {
		return
	}
	for _, slot := range p.Slots() {
		undone[slot] = p.At(slot).Operation.Undoes()
	}
	for _, slot := range p.Dependents(undone) {
		b.problems.Add(b.settings[p.Servers[slot.Server].Tasks[slot.Position]].DependsOn.At(),
			"%s depends on a task whose operation is delete or reinstall; give it the same operation, or drop the dependency", p.At(slot).Name)
	}
}

// orderDeletes makes tasks whose operation is delete run after their dependents, not before.
func (l *loader) orderDeletes() {
	p := &l.spec.Plan
	if !slices.ContainsFunc(p.Tasks, func(task desired.Task) bool { return task.Operation == op.Delete }) {
		return
	}
	operations := map[desired.Slot]op.Op{}
	for _, slot := range p.Slots() {
		operations[slot] = p.At(slot).Operation
	}
	*p = *p.Narrow(operations, true)
}
