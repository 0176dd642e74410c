package spec

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// graph numbers every task on every server, and after them the barriers. Going through a
// barrier keeps a dependency between two pools from needing an edge for each pair.
type graph struct {
	plan *desired.Cluster
	// first[s] is the node of server s's first task. Its last element is the first barrier's.
	first []int
	edges [][]int
}

func newGraph(p *desired.Cluster) *graph {
	g := &graph{plan: p, first: []int{0}}
	for s, server := range p.Servers {
		g.first = append(g.first, g.first[s]+len(server.Tasks))
	}
	barriers := g.first[len(p.Servers)]
	g.edges = make([][]int, barriers+len(p.Barriers))
	for s := range p.Servers {
		for i, step := range p.Steps(s) {
			node := g.first[s] + i
			for _, after := range step.After {
				g.edges[node] = append(g.edges[node], g.first[s]+after)
			}
			for _, barrier := range step.Awaits {
				g.edges[node] = append(g.edges[node], barriers+barrier)
			}
			for _, barrier := range step.ReportsTo {
				g.edges[barriers+barrier] = append(g.edges[barriers+barrier], node)
			}
		}
	}
	return g
}

// link is one task in a cycle.
type link struct {
	server, task string
	settings     taskSettings
}

func (b *taskBuilder) checkCycles() {
	g := newGraph(&b.spec.Desired)
	for _, cycle := range dag.Cycles(len(g.edges), func(node int) []int { return g.edges[node] }) {
		var links []link
		crosses := false
		for _, node := range cycle {
			next, _ := slices.BinarySearch(g.first, node+1)
			if next == len(g.first) {
				crosses = true
				continue
			}
			server := g.plan.Servers[next-1]
			task := server.Tasks[node-g.first[next-1]]
			links = append(links, link{server: server.Name, task: g.plan.Tasks[task].Name, settings: b.settings[task]})
		}
		b.reportCycle(links, crosses)
	}
}

// checkUnusedCycles covers tasks that have settings but no server yet.
func (b *taskBuilder) checkUnusedCycles() {
	used := map[string]bool{}
	for _, task := range b.spec.Desired.Tasks {
		used[task.Name] = true
	}
	var unused []link
	nodes := map[string]int{}
	for _, entry := range b.file.Tasks {
		name := b.spell(identifier(entry.Key))
		if !used[string(name)] && spelled(entry.Key, alphanumeric, "-_.") {
			settings, _ := b.resolve(listing{variant: variant{name: name}, at: entry.At})
			nodes[string(name)], unused = len(unused), append(unused, link{task: string(name), settings: settings})
		}
	}
	edges := func(node int) (targets []int) {
		for _, dependency := range unused[node].settings.DependsOn.V {
			if target, ok := nodes[string(dependency.Task.V)]; ok && dependency.selectors() == 0 {
				targets = append(targets, target)
			}
		}
		return targets
	}
	for _, cycle := range dag.Cycles(len(unused), edges) {
		links := make([]link, len(cycle))
		for i, node := range cycle {
			links[i] = unused[node]
		}
		b.reportCycle(links, false)
	}
}

// reportCycle points at the dependency that leaves the cycle's first task. A cycle within one
// server names no server, so that it is told once however many servers have it.
func (b *taskBuilder) reportCycle(links []link, crosses bool) {
	var names []string
	for _, l := range append(links, links[0]) {
		if crosses {
			names = append(names, l.task+" on "+l.server)
		} else {
			names = append(names, l.task)
		}
	}
	var at document.Position
	for _, dependency := range links[0].settings.DependsOn.V {
		if string(dependency.Task.V) == links[1%len(links)].task {
			at = dependency.Task.At()
		}
	}
	b.problems.Add(at, "dependency cycle: %s; remove one of these dependencies", strings.Join(names, " -> "))
}
