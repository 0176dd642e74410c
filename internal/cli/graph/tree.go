package graph

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Write draws each selected server as a tree. A task is drawn under its last dependency on that server, and its line
// names its other dependencies.
func (g Graph) Write(out io.Writer) {
	t := newTree(g)
	for _, nodes := range g.groupByServer() {
		if nodes[0].isSelected {
			fmt.Fprintln(out, nodes[0].Server)
			t.draw(out, nodes[0].Server, "")
		}
	}
}

// tree is a graph in which every node has one parent.
type tree struct {
	// children is keyed by the ID of the parent. A server's name stands for the root of its tree.
	children map[string][]Node
	// otherDependencies has, for each node's ID, the names of its dependencies apart from its parent.
	otherDependencies map[string][]string
}

func newTree(g Graph) tree {
	nodeByID := map[string]Node{}
	for _, node := range g.Nodes {
		nodeByID[node.ID] = node
	}
	dependencies := map[string][]Node{}
	for _, edge := range g.Edges {
		dependencies[edge.To] = append(dependencies[edge.To], nodeByID[edge.From])
	}

	t := tree{children: map[string][]Node{}, otherDependencies: map[string][]string{}}
	for _, node := range g.Nodes {
		t.add(node, dependencies[node.ID])
	}
	return t
}

func (t tree) add(node Node, dependencies []Node) {
	parentID := node.Server
	for _, dependency := range dependencies {
		if dependency.Server == node.Server {
			parentID = dependency.ID
		}
	}
	t.children[parentID] = append(t.children[parentID], node)

	var others []string
	for _, dependency := range dependencies {
		if dependency.Server != node.Server {
			others = append(others, dependency.Label)
		} else if dependency.ID != parentID {
			others = append(others, dependency.Task)
		}
	}
	t.otherDependencies[node.ID] = others
}

func (t tree) draw(out io.Writer, parentID, indent string) {
	children := t.children[parentID]
	for i, node := range children {
		branch, childIndent := "├── ", "│   "
		if i == len(children)-1 {
			branch, childIndent = "└── ", "    "
		}
		fmt.Fprintln(out, indent+branch+t.describe(node))
		t.draw(out, node.ID, indent+childIndent)
	}
}

func (t tree) describe(node Node) string {
	state := cmp.Or(node.State, ledger.Pending)
	line := fmt.Sprintf("%s %s [%s]", symbolOf(state), node.Task, state)
	others := t.otherDependencies[node.ID]
	if len(others) > 0 {
		line += " ← " + strings.Join(others, ", ")
	}
	return line
}

func symbolOf(state ledger.State) string {
	switch state {
	case ledger.Completed:
		return "✓"
	case ledger.Running:
		return "▶"
	case ledger.Failed:
		return "✗"
	case ledger.Blocked:
		return "⊘"
	case ledger.Unknown:
		return "?"
	default:
		return "○"
	}
}
