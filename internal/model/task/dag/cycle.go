package dag

import "slices"

// Cycles returns cycles in a graph of the nodes 0 to count-1, at least one if there is any.
// Each lists its nodes in order, without repeating the first. No two share a node.
func Cycles(count int, edges func(node int) []int) [][]int {
	const unseen, onPath, finished = 0, 1, 2
	type frame struct {
		node int
		left []int
	}
	var cycles [][]int
	marks := make([]uint8, count)
	for start := range count {
		if marks[start] != unseen {
			continue
		}
		marks[start] = onPath
		path := []frame{{start, edges(start)}}
		for len(path) > 0 {
			top := &path[len(path)-1]
			if len(top.left) == 0 {
				marks[top.node], path = finished, path[:len(path)-1]
				continue
			}
			next := top.left[0]
			top.left = top.left[1:]
			switch marks[next] {
			case unseen:
				marks[next], path = onPath, append(path, frame{next, edges(next)})
			case onPath:
				var cycle []int
				for _, member := range path[slices.IndexFunc(path, func(f frame) bool { return f.node == next }):] {
					cycle = append(cycle, member.node)
				}
				// Retiring the whole path keeps one cycle from being found again through each of its parts.
				for _, member := range path {
					marks[member.node] = finished
				}
				cycles = append(cycles, cycle)
			}
		}
	}
	return cycles
}
