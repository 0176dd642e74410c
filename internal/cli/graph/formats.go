package graph

import (
	"fmt"
	"io"
)

// WriteDOT writes the graph for Graphviz.
func (g Graph) WriteDOT(out io.Writer) {
	fmt.Fprintf(out, "digraph %q {\n  rankdir=LR;\n  node [shape=box];\n", g.Cluster)
	for _, nodes := range g.servers() {
		if nodes[0].Server == "" {
			for _, node := range nodes {
				fmt.Fprintf(out, "  %q [label=%q, shape=hexagon];\n", node.ID, node.Label)
			}
			continue
		}
		fmt.Fprintf(out, "  subgraph %q {\n    label=%q;\n", "cluster_"+nodes[0].Server, nodes[0].Server)
		for _, node := range nodes {
			fmt.Fprintf(out, "    %q [label=%q];\n", node.ID, node.Task)
		}
		fmt.Fprintln(out, "  }")
	}
	for _, edge := range g.Edges {
		fmt.Fprintf(out, "  %q -> %q;\n", edge.From, edge.To)
	}
	fmt.Fprintln(out, "}")
}

// WriteMermaid writes a flowchart. Nodes are numbered, since Mermaid reads meaning into names such as "end".
func (g Graph) WriteMermaid(out io.Writer) {
	ids := map[string]int{}
	fmt.Fprintln(out, "flowchart LR")
	for group, nodes := range g.servers() {
		shape := "  n%d{{%q}}\n"
		if nodes[0].Server != "" {
			fmt.Fprintf(out, "  subgraph s%d[%q]\n", group, nodes[0].Server)
			shape = "    n%d[%q]\n"
		}
		for _, node := range nodes {
			label := node.Task
			ids[node.ID] = len(ids)
			if node.Server == "" {
				label = node.Label
			}
			fmt.Fprintf(out, shape, ids[node.ID], label)
		}
		if nodes[0].Server != "" {
			fmt.Fprintln(out, "  end")
		}
	}
	for _, edge := range g.Edges {
		fmt.Fprintf(out, "  n%d --> n%d\n", ids[edge.From], ids[edge.To])
	}
}
