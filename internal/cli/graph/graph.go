// Package graph shows the dependencies between tasks, for `slipway dag`.
//
// Start with New, which builds a Graph from a desired state. tree.go draws it for a terminal, and formats.go writes it
// for Graphviz and Mermaid.
package graph

import (
	"strconv"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Graph has the tasks of some servers. Its JSON is the output of `slipway dag --json`.
type Graph struct {
	Cluster string `json:"cluster"`
	Nodes   []Node `json:"nodes"`
	Edges   []Edge `json:"edges"`
}

// Node is a task on a server or, if Server is empty, a barrier: a wait for several servers.
type Node struct {
	ID     string       `json:"id"`
	Server string       `json:"server,omitempty"`
	Task   string       `json:"task,omitempty"`
	Label  string       `json:"label"`
	State  ledger.State `json:"state,omitempty"`
	// Required is how many of a barrier's incoming edges must be satisfied.
	Required int `json:"need,omitempty"`

	// isSelected is false for a node that is in the graph only because a selected one depends on it.
	isSelected bool
}

func (n Node) isBarrier() bool { return n.Server == "" }

// Edge leads from a node to one that depends on it.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// New returns the graph of the selected servers' tasks, and of what those depend on directly.
// ledgers has one ledger for each server, or is nil for a graph without states.
func New(want *desired.Cluster, selected dag.Set, ledgers []ledger.Ledger) Graph {
	b := builder{
		want:     want,
		selected: selected,
		ledgers:  ledgers,
		graph:    Graph{Cluster: want.Name, Nodes: []Node{}, Edges: []Edge{}},
		hasNode:  map[string]bool{},
		hasEdge:  map[Edge]bool{},
	}

	// The selected tasks are added first, so that they keep the order of the desired state.
	for _, instance := range want.TaskInstances() {
		if selected.Has(instance.Server) {
			b.addTask(instance.Server, want.TaskAt(instance).Name)
		}
	}
	for server := range want.Servers {
		if selected.Has(server) {
			b.addDependencies(server)
		}
	}
	return b.graph
}

// builder adds each node and each edge to a graph once.
type builder struct {
	want     *desired.Cluster
	selected dag.Set
	ledgers  []ledger.Ledger

	graph   Graph
	hasNode map[string]bool
	hasEdge map[Edge]bool
}

func (b *builder) addDependencies(server int) {
	steps := b.want.Steps(server)
	for _, step := range steps {
		dependent := b.addTask(server, step.Task)
		for _, position := range step.After {
			dependency := b.addTask(server, steps[position].Task)
			b.addEdge(dependency, dependent)
		}
		for _, index := range step.Awaits {
			dependency := b.addBarrier(index)
			b.addEdge(dependency, dependent)
		}
	}
}

// addTask returns the ID of the task's node.
func (b *builder) addTask(server int, task string) string {
	name := b.want.Servers[server].Name
	node := Node{
		ID:         name + "/" + task,
		Server:     name,
		Task:       task,
		Label:      task + " on " + name,
		isSelected: b.selected.Has(server),
	}
	if b.ledgers != nil {
		node.State = b.ledgers[server].Entry(task).State
	}
	b.addNode(node)
	return node.ID
}

// addBarrier returns the ID of the node that stands for a barrier. A barrier has a node of its own, so that two pools
// do not need an edge for each pair of servers. A barrier for one task on one server is just that task's node.
func (b *builder) addBarrier(index int) string {
	barrier := b.want.Barriers[index]
	if len(barrier.Servers) == 1 && barrier.Task != "" {
		return b.addTask(barrier.Servers[0], barrier.Task)
	}

	id := "wait:" + strconv.Itoa(index)
	if b.hasNode[id] {
		return id
	}
	b.addNode(Node{ID: id, Task: barrier.Task, Label: barrier.Label, Required: barrier.Required})

	// A barrier without a task waits for addresses, which have no nodes.
	if barrier.Task != "" {
		for _, server := range barrier.Servers {
			dependency := b.addTask(server, barrier.Task)
			b.addEdge(dependency, id)
		}
	}
	return id
}

func (b *builder) addNode(node Node) {
	if !b.hasNode[node.ID] {
		b.hasNode[node.ID] = true
		b.graph.Nodes = append(b.graph.Nodes, node)
	}
}

func (b *builder) addEdge(from, to string) {
	edge := Edge{From: from, To: to}
	if !b.hasEdge[edge] {
		b.hasEdge[edge] = true
		b.graph.Edges = append(b.graph.Edges, edge)
	}
}

// groupByServer groups the nodes by server, in the order of first appearance. The barriers form a group of their own.
func (g Graph) groupByServer() [][]Node {
	var groups [][]Node
	indexOf := map[string]int{}
	for _, node := range g.Nodes {
		index, exists := indexOf[node.Server]
		if !exists {
			index = len(groups)
			indexOf[node.Server] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], node)
	}
	return groups
}
