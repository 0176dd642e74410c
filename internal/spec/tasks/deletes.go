package tasks

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
)

// checkDependenciesOnDeletes refuses a task that depends on one that the same apply uninstalls.
func (g *graph) checkDependenciesOnDeletes() {
	uninstalls := func(task desired.Task) bool { return task.Operation.Uninstalls() }
	if !slices.ContainsFunc(g.cluster.Tasks, uninstalls) {
		return
	}

	removed := map[desired.TaskInstance]bool{}
	for _, instance := range g.cluster.TaskInstances() {
		removed[instance] = g.cluster.TaskAt(instance).Operation.Uninstalls()
	}
	for _, instance := range g.cluster.Dependents(removed) {
		index := g.cluster.Servers[instance.Server].Tasks[instance.Position]
		g.Problems.Add(g.settings[index].DependsOn.At(),
			"%s depends on a task whose operation is delete or reinstall; give it the same operation, or drop the dependency",
			g.cluster.Tasks[index].Name)
	}
}

// ReverseDeletes makes each task whose operation is delete run after the tasks that depend on it, and not before them.
// The cluster must have passed all checks.
func ReverseDeletes(cluster *desired.Cluster) {
	deletes := func(task desired.Task) bool { return task.Operation == op.Delete }
	if !slices.ContainsFunc(cluster.Tasks, deletes) {
		return
	}

	operations := map[desired.TaskInstance]op.Op{}
	for _, instance := range cluster.TaskInstances() {
		operations[instance] = cluster.TaskAt(instance).Operation
	}
	*cluster = *cluster.WithOperations(operations, true)
}
