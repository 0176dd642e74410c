package tasks

import (
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/spec/schema"
)

// checkUnusedTasks checks the tasks that no server runs yet, so that a mistake shows when it is written and not when a
// pool is scaled up. Resolving the settings of a task reports a missing folder and a bad task.yaml.
func checkUnusedTasks(r *resolver, cluster *desired.Cluster) {
	used := map[string]bool{}
	for _, task := range cluster.Tasks {
		used[task.Name] = true
	}

	var unused []cycleStep
	for _, entry := range r.File.Tasks {
		if used[entry.Key] || !schema.IsIdentifier(entry.Key) {
			continue
		}
		settings, _ := r.resolveSettings(newListItem(schema.Identifier(entry.Key), entry.At))
		unused = append(unused, cycleStep{task: entry.Key, dependencies: settings.DependsOn.V})
	}
	checkLocalCycles(unused, r.Problems)

	for _, traits := range r.File.AllTraits() {
		for _, item := range combineLists(traits) {
			if !used[string(item.name)] {
				r.resolveSettings(item)
			}
		}
	}
}

// checkLocalCycles reports the cycles that these tasks would have if they all ran on one server.
func checkLocalCycles(tasks []cycleStep, problems *document.Problems) {
	nodes := map[string]int{}
	for node, step := range tasks {
		nodes[step.task] = node
	}
	edges := func(node int) []int {
		var targets []int
		for _, dependency := range tasks[node].dependencies {
			target, ok := nodes[string(dependency.Task.V)]
			if ok && dependency.IsLocal() {
				targets = append(targets, target)
			}
		}
		return targets
	}

	for _, cycle := range dag.Cycles(len(tasks), edges) {
		steps := make([]cycleStep, len(cycle))
		for i, node := range cycle {
			steps[i] = tasks[node]
		}
		reportCycle(steps, false, problems)
	}
}
