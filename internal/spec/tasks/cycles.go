package tasks

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/spec/schema"
)

// cycleStep is one task in a dependency cycle.
type cycleStep struct {
	server       string
	task         string
	dependencies []schema.Dependency
}

// checkCycles reports the dependency cycles among the tasks of all servers.
func (g *graph) checkCycles() {
	instances := g.cluster.TaskInstances()
	edges := dependencyEdges(g.cluster, len(instances))
	cycles := dag.Cycles(len(edges), func(node int) []int { return edges[node] })

	for _, cycle := range cycles {
		var steps []cycleStep
		for _, node := range cycle {
			if node >= len(instances) {
				continue
			}
			instance := instances[node]
			server := &g.cluster.Servers[instance.Server]
			index := server.Tasks[instance.Position]
			steps = append(steps, cycleStep{
				server:       server.Name,
				task:         g.cluster.Tasks[index].Name,
				dependencies: g.settings[index].DependsOn.V,
			})
		}
		passesBarrier := len(steps) < len(cycle)
		reportCycle(steps, passesBarrier, g.Problems)
	}
}

// dependencyEdges returns what each node depends on. The nodes are the cluster's TaskInstances, followed by its
// barriers. With barriers as nodes, a dependency between two pools does not need an edge for each pair of servers.
func dependencyEdges(cluster *desired.Cluster, instanceCount int) [][]int {
	edges := make([][]int, instanceCount+len(cluster.Barriers))
	firstOfServer := 0
	for server := range cluster.Servers {
		steps := cluster.Steps(server)
		for position, step := range steps {
			node := firstOfServer + position
			for _, after := range step.After {
				edges[node] = append(edges[node], firstOfServer+after)
			}
			for _, barrier := range step.Awaits {
				edges[node] = append(edges[node], instanceCount+barrier)
			}
			for _, barrier := range step.ReportsTo {
				edges[instanceCount+barrier] = append(edges[instanceCount+barrier], node)
			}
		}
		firstOfServer += len(steps)
	}
	return edges
}

// reportCycle reports a cycle at the dependency of its first task on the second. A cycle within one server is reported
// without the server's name, so that it appears once however many servers have it.
func reportCycle(steps []cycleStep, crossesServers bool, problems *document.Problems) {
	closed := slices.Concat(steps, steps[:1])

	var names []string
	for _, step := range closed {
		name := step.task
		if crossesServers {
			name += " on " + step.server
		}
		names = append(names, name)
	}

	var at document.Position
	for _, dependency := range closed[0].dependencies {
		if string(dependency.Task.V) == closed[1].task {
			at = dependency.Task.At()
		}
	}
	problems.Add(at, "dependency cycle: %s; remove one of these dependencies", strings.Join(names, " -> "))
}
