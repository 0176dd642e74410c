package graph

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Write draws each server as a tree. A task hangs under its last dependency on that server, and names the others.
func (g Graph) Write(out io.Writer) {
	t := tree{out: out, children: map[string][]Node{}, others: map[string][]string{}}
	nodes, needs := map[string]Node{}, map[string][]Node{}
	for _, node := range g.Nodes {
		nodes[node.ID] = node
	}
	for _, edge := range g.Edges {
		needs[edge.To] = append(needs[edge.To], nodes[edge.From])
	}
	for _, node := range g.Nodes {
		parent := Node{ID: node.Server}
		for _, need := range needs[node.ID] {
			if need.Server == node.Server {
				parent = need
			}
		}
		t.children[parent.ID] = append(t.children[parent.ID], node)
		for _, need := range needs[node.ID] {
			if need.Server != node.Server {
				t.others[node.ID] = append(t.others[node.ID], need.Label)
			} else if need.ID != parent.ID {
				t.others[node.ID] = append(t.others[node.ID], need.Task)
			}
		}
	}
	for _, server := range g.servers() {
		if server[0].shown {
			fmt.Fprintln(out, server[0].Server)
			t.draw(server[0].Server, "")
		}
	}
}

type tree struct {
	out      io.Writer
	children map[string][]Node
	others   map[string][]string
}

func (t tree) draw(parent, indent string) {
	marks := map[ledger.State]string{ledger.Completed: "✓", ledger.Running: "▶", ledger.Failed: "✗", ledger.Blocked: "⊘", ledger.Unknown: "?"}
	for i, node := range t.children[parent] {
		branch, below := "├── ", "│   "
		if i == len(t.children[parent])-1 {
			branch, below = "└── ", "    "
		}
		line := fmt.Sprintf("%s%s%s %s [%s]", indent, branch, cmp.Or(marks[node.State], "○"), node.Task, cmp.Or(node.State, ledger.Pending))
		others := t.others[node.ID]
		if len(others) > 0 {
			line += " ← " + strings.Join(others, ", ")
		}
		fmt.Fprintln(t.out, line)
		t.draw(node.ID, indent+below)
	}
}
