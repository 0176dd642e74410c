package graph

import (
	"fmt"
	"io"
)

// WriteDOT writes the graph for Graphviz.
func (g Graph) WriteDOT(out io.Writer) {
	fmt.Fprintf(out, "digraph %q {\n  rankdir=LR;\n  node [shape=box];\n", g.Cluster)
	for _, nodes := range g.groupByServer() {
		if nodes[0].isBarrier() {
			for _, node := range nodes {
				fmt.Fprintf(out, "  %q [label=%q, shape=hexagon];\n", node.ID, node.Label)
			}
			continue
		}

		// Graphviz draws a frame around a subgraph only if its name starts with "cluster".
		server := nodes[0].Server
		fmt.Fprintf(out, "  subgraph %q {\n    label=%q;\n", "cluster_"+server, server)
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

// WriteMermaid writes the graph as a flowchart. Nodes are numbered, since names such as "end" are keywords in Mermaid.
func (g Graph) WriteMermaid(out io.Writer) {
	numbers := map[string]int{}
	fmt.Fprintln(out, "flowchart LR")
	for group, nodes := range g.groupByServer() {
		for _, node := range nodes {
			numbers[node.ID] = len(numbers)
		}

		if nodes[0].isBarrier() {
			for _, node := range nodes {
				fmt.Fprintf(out, "  n%d{{%q}}\n", numbers[node.ID], node.Label)
			}
			continue
		}

		fmt.Fprintf(out, "  subgraph s%d[%q]\n", group, nodes[0].Server)
		for _, node := range nodes {
			fmt.Fprintf(out, "    n%d[%q]\n", numbers[node.ID], node.Task)
		}
		fmt.Fprintln(out, "  end")
	}

	for _, edge := range g.Edges {
		fmt.Fprintf(out, "  n%d --> n%d\n", numbers[edge.From], numbers[edge.To])
	}
}
