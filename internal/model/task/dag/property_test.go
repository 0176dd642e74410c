package dag

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// world is a random cluster. Dependencies point only to steps made earlier, which keeps it free of cycles.
type world struct {
	boards  []Scheduler
	tallies []BarrierCounter
	// members lists each barrier's steps, as server and index.
	members [][][2]int
}

func newWorld(random *rand.Rand) *world {
	w := &world{boards: make([]Scheduler, 1+random.IntN(4))}
	for range 1 + random.IntN(25) {
		server := random.IntN(len(w.boards))
		board := &w.boards[server]
		step := Step{Policy: Policy{Lock: []string{"", "", "a", "b"}[random.IntN(4)]}}
		for earlier := range board.Steps {
			if random.IntN(4) == 0 {
				step.After = append(step.After, earlier)
			}
		}
		var members [][2]int
		for other, b := range w.boards {
			if len(b.Steps) > 0 && random.IntN(4) == 0 {
				index := random.IntN(len(b.Steps))
				members, b.Steps[index].ReportsTo = append(members, [2]int{other, index}), append(b.Steps[index].ReportsTo, len(w.tallies))
			}
		}
		if len(members) > 0 {
			step.Awaits = []int{len(w.tallies)}
			w.tallies, w.members = append(w.tallies, BarrierCounter{Task: "t", Need: 1 + random.IntN(len(members)), Total: len(members)}), append(w.members, members)
		}
		board.Steps, board.Statuses, board.MaxParallel = append(board.Steps, step), append(board.Statuses, Waiting), 1+random.IntN(3)
	}
	return w
}

func (w *world) end(server, index int, status Status) {
	w.boards[server].Statuses[index] = status
	for _, barrier := range w.boards[server].Steps[index].ReportsTo {
		verdict, decided := w.tallies[barrier].Record(barrier, server, "s", status)
		if decided {
			for i := range w.boards {
				w.boards[i].BarrierResults.Add(verdict)
			}
		}
	}
}

// satisfied works out from the statuses alone, without verdicts, whether a step has what it needs.
func (w *world) satisfied(server, index int) bool {
	step := w.boards[server].Steps[index]
	for _, barrier := range step.Awaits {
		done := slices.DeleteFunc(slices.Clone(w.members[barrier]), func(m [2]int) bool { return !w.boards[m[0]].Statuses[m[1]].Satisfies() })
		if len(done) < w.tallies[barrier].Need {
			return false
		}
	}
	return !slices.ContainsFunc(step.After, func(i int) bool { return !w.boards[server].Statuses[i].Satisfies() })
}

// advance starts and blocks whatever it can, checks the limits, and returns the active steps.
func (w *world) advance(t *testing.T) (active [][2]int, moved bool) {
	for server, board := range w.boards {
		for _, block := range board.BlockedSteps() {
			w.end(server, block.Step, Blocked)
			moved = true
		}
		ready := w.boards[server].ReadySteps()
		require.True(t, slices.IsSorted(ready))
		for _, index := range ready {
			require.True(t, w.satisfied(server, index), "started before its dependencies")
			board.Statuses[index] = Active
		}
		before, locks := len(active), map[string]bool{}
		for index, status := range board.Statuses {
			lock := board.Steps[index].Lock
			if status == Active {
				require.False(t, lock != "" && locks[lock], "a lock is held twice")
				active, locks[lock] = append(active, [2]int{server, index}), true
			}
		}
		require.LessOrEqual(t, len(active)-before, board.MaxParallel)
	}
	return active, moved
}

func TestRandomGraphsRunToTheEnd(t *testing.T) {
	for seed := range uint64(1000) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(random)
			for active, moved := w.advance(t); len(active) > 0 || moved; active, moved = w.advance(t) {
				if len(active) > 0 {
					step := active[random.IntN(len(active))]
					w.end(step[0], step[1], []Status{Completed, Completed, Completed, Outdated, Failed, Unknown}[random.IntN(6)])
				}
			}
			for server, board := range w.boards {
				for index, status := range board.Statuses {
					require.True(t, status.IsFinal(), "deadlock")
					require.Equal(t, !w.satisfied(server, index), status == Blocked, "blocked exactly when a dependency is missing")
				}
			}
		})
	}
}

func TestCyclesAreFoundExactlyWhenThereAreAny(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 1))
		const count = 8
		var edges [count][]int
		var reaches [count][count]bool
		for range random.IntN(12) {
			from, to := random.IntN(count), random.IntN(count)
			edges[from], reaches[from][to] = append(edges[from], to), true
		}
		cyclic := false
		for step := range count * count * count {
			via, from, to := step/count/count, step/count%count, step%count
			reaches[from][to] = reaches[from][to] || reaches[from][via] && reaches[via][to]
			cyclic = cyclic || reaches[from][from]
		}
		cycles := Cycles(count, func(node int) []int { return edges[node] })
		require.Equal(t, cyclic, len(cycles) > 0, "seed %d", seed)
		for _, cycle := range cycles {
			for i, node := range cycle {
				require.Contains(t, edges[node], cycle[(i+1)%len(cycle)], "seed %d", seed)
			}
		}
	}
}
