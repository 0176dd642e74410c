package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
)

// taskList groups the servers that have the same decision for a task into one TaskChange.
type taskList struct {
	changes []TaskChange
	// positions has each group's index in changes.
	positions map[taskGroup]int
}

type taskGroup struct {
	task     string
	decision taskDecision
}

func (l *taskList) add(task serverTask, decision taskDecision) {
	group := taskGroup{task: task.task.Name, decision: decision}
	position, exists := l.positions[group]
	if !exists {
		position = len(l.changes)
		l.positions[group] = position
		l.changes = append(l.changes, TaskChange{Task: group.task, Operation: decision.operation, Reason: decision.reason})
	}
	l.changes[position].Servers = append(l.changes[position].Servers, task.server)
}

// addDependents lists the tasks that are up to date now, but whose inputs the run itself may change: by creating a
// server whose address they read, or by running a task whose output they receive. Only the run can tell if it does.
func (l *taskList) addDependents(upToDate []serverTask, createsServers bool) {
	willRun := map[string]bool{}
	for _, change := range l.changes {
		if change.Operation != "" {
			willRun[change.Task] = true
		}
	}
	mayChange := func(param desired.Param) bool { return param.Output != nil && willRun[param.Output.Task] }

	for _, candidate := range upToDate {
		task := candidate.task
		reactsToInputs := task.HasInputs && task.OnChange != "" && task.Operation == op.Install
		if !reactsToInputs {
			continue
		}
		readsNewServers := createsServers && (task.UsesServers || task.UsesNodeConfig)
		if readsNewServers || slices.ContainsFunc(task.Params, mayChange) {
			const reason = "only if the outputs or addresses that it receives change"
			l.add(candidate, taskDecision{operation: string(task.OnChange), reason: reason})
		}
	}
}
