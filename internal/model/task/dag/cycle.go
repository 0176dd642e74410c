package dag

import "slices"

// Cycles returns cycles in a graph of the nodes 0 to count-1. It returns at least one if there is any, but not
// necessarily all. Each cycle lists its nodes in order, without repeating the first.
func Cycles(count int, edges func(node int) []int) [][]int {
	search := cycleSearch{edges: edges, states: make([]visitState, count)}
	for start := range count {
		if search.states[start] == unvisited {
			search.walkFrom(start)
		}
	}
	return search.cycles
}

type visitState uint8

const (
	unvisited visitState = iota
	onPath
	finished
)

// cycleSearch is a depth-first search. It keeps its own stack, because a path can be as long as a spec has tasks.
type cycleSearch struct {
	edges  func(node int) []int
	states []visitState
	path   []pathNode
	cycles [][]int
}

type pathNode struct {
	node           int
	remainingEdges []int
}

func (s *cycleSearch) walkFrom(start int) {
	s.push(start)
	for len(s.path) > 0 {
		top := &s.path[len(s.path)-1]
		if len(top.remainingEdges) == 0 {
			s.states[top.node] = finished
			s.path = s.path[:len(s.path)-1]
			continue
		}

		next := top.remainingEdges[0]
		top.remainingEdges = top.remainingEdges[1:]
		switch s.states[next] {
		case unvisited:
			s.push(next)
		case onPath:
			s.recordCycleFrom(next)
		case finished:
		}
	}
}

func (s *cycleSearch) push(node int) {
	s.states[node] = onPath
	s.path = append(s.path, pathNode{node: node, remainingEdges: s.edges(node)})
}

// recordCycleFrom records the part of the path that starts at first.
func (s *cycleSearch) recordCycleFrom(first int) {
	start := slices.IndexFunc(s.path, func(p pathNode) bool { return p.node == first })
	var cycle []int
	for _, member := range s.path[start:] {
		cycle = append(cycle, member.node)
	}
	s.cycles = append(s.cycles, cycle)

	// Marking the whole path keeps the same cycle from being reported again through each of its nodes, and means
	// that no two results share a node.
	for _, member := range s.path {
		s.states[member.node] = finished
	}
}
