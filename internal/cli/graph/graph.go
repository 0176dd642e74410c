// Package graph shows a plan's dependencies: drawn for people, or as JSON, DOT or Mermaid.
package graph

import (
	"strconv"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Graph is the tasks of some servers. Its JSON is what scripts get.
type Graph struct {
	Cluster string `json:"cluster"`
	Nodes   []Node `json:"nodes"`
	Edges   []Edge `json:"edges"`
}

// Node is a task on a server or, with no Server, a wait for a task on several.
type Node struct {
	ID     string       `json:"id"`
	Server string       `json:"server,omitempty"`
	Task   string       `json:"task,omitempty"`
	Label  string       `json:"label"`
	State  ledger.State `json:"state,omitempty"`
	// Need is how many of its incoming edges a wait needs.
	Need int `json:"need,omitempty"`
	// shown is false for a node that is there only because a selected one depends on it.
	shown bool
}

// Edge leads from a dependency to its dependent.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// New returns the selected servers' tasks, and what those depend on directly. ledgers is nil, or has one for each server.
func New(p *desired.Cluster, selected dag.Set, ledgers []ledger.Ledger) Graph {
	b := builder{Graph: Graph{Cluster: p.Name, Nodes: []Node{}, Edges: []Edge{}}, plan: p, selected: selected, ledgers: ledgers, seen: map[string]bool{}}
	for _, slot := range p.TaskInstances() {
		if selected.Has(slot.Server) {
			b.task(slot.Server, p.TaskAt(slot).Name)
		}
	}
	for server := range p.Servers {
		if !selected.Has(server) {
			continue
		}
		steps := p.Steps(server)
		for _, step := range steps {
			id := b.task(server, step.Task)
			for _, after := range step.After {
				b.edge(b.task(server, steps[after].Task), id)
			}
			for _, barrier := range step.Awaits {
				b.edge(b.barrier(barrier), id)
			}
		}
	}
	return b.Graph
}

type builder struct {
	Graph
	plan     *desired.Cluster
	selected dag.Set
	ledgers  []ledger.Ledger
	seen     map[string]bool
}

func (b *builder) isNew(key string) bool {
	seen := b.seen[key]
	b.seen[key] = true
	return !seen
}

func (b *builder) edge(from, to string) {
	if b.isNew(from + " " + to) {
		b.Edges = append(b.Edges, Edge{From: from, To: to})
	}
}

func (b *builder) task(server int, task string) string {
	name := b.plan.Servers[server].Name
	node := Node{ID: name + "/" + task, Server: name, Task: task, Label: task + " on " + name, shown: b.selected.Has(server)}
	if b.ledgers != nil {
		node.State = b.ledgers[server].Entry(task).State
	}
	if b.isNew(node.ID) {
		b.Nodes = append(b.Nodes, node)
	}
	return node.ID
}

// barrier is a node of its own unless it stands for one task, which keeps two pools from needing an edge for each pair.
func (b *builder) barrier(index int) string {
	barrier := b.plan.Barriers[index]
	if len(barrier.Servers) == 1 && barrier.Task != "" {
		return b.task(barrier.Servers[0], barrier.Task)
	}
	id := "wait:" + strconv.Itoa(index)
	if b.isNew(id) {
		b.Nodes = append(b.Nodes, Node{ID: id, Task: barrier.Task, Label: barrier.Label, Need: barrier.Required})
		for _, server := range barrier.Servers {
			if barrier.Task != "" {
				b.edge(b.task(server, barrier.Task), id)
			}
		}
	}
	return id
}

// servers returns the task nodes by server, in the plan's order.
func (g Graph) servers() (groups [][]Node) {
	index := map[string]int{}
	for _, node := range g.Nodes {
		if _, seen := index[node.Server]; !seen {
			index[node.Server], groups = len(groups), append(groups, nil)
		}
		groups[index[node.Server]] = append(groups[index[node.Server]], node)
	}
	return groups
}
