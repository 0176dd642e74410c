package dag

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// stepID finds a step in a randomCluster.
type stepID struct{ server, index int }

// randomCluster plays a run on random steps. A step depends only on steps that were created before it, so the graph
// has no cycle.
type randomCluster struct {
	random  *rand.Rand
	servers []Scheduler
	// counters and members have an element for each barrier. members lists the steps that the barrier counts.
	counters []BarrierCounter
	members  [][]stepID
}

func newRandomCluster(seed uint64) *randomCluster {
	random := rand.New(rand.NewPCG(seed, 0))
	c := &randomCluster{random: random, servers: make([]Scheduler, 1+random.IntN(4))}
	for range 1 + random.IntN(25) {
		c.addStep(&c.servers[random.IntN(len(c.servers))])
	}
	return c
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *randomCluster) addStep(server *Scheduler) {
	step := Step{Policy: Policy{Lock: oneOf(c.random, "", "", "a", "b")}}
	for earlier := range server.Steps {
		if c.random.IntN(4) == 0 {
			step.After = append(step.After, earlier)
		}
	}
	step.Awaits = c.maybeAddBarrier()

	server.Steps = append(server.Steps, step)
	server.Statuses = append(server.Statuses, Waiting)
	server.MaxParallel = 1 + c.random.IntN(3)
}

// maybeAddBarrier returns a new barrier over some of the existing steps, or none.
func (c *randomCluster) maybeAddBarrier() []int {
	barrier := len(c.counters)
	var members []stepID
	for i, server := range c.servers {
		if len(server.Steps) == 0 || c.random.IntN(4) != 0 {
			continue
		}
		index := c.random.IntN(len(server.Steps))
		members = append(members, stepID{i, index})
		server.Steps[index].ReportsTo = append(server.Steps[index].ReportsTo, barrier)
	}
	if len(members) == 0 {
		return nil
	}

	counter := BarrierCounter{Task: "t", Need: 1 + c.random.IntN(len(members)), Total: len(members)}
	c.counters = append(c.counters, counter)
	c.members = append(c.members, members)
	return []int{barrier}
}

func (c *randomCluster) status(id stepID) Status { return c.servers[id.server].Statuses[id.index] }

// end gives a step its final status, and tells all servers of any barrier that this decides.
func (c *randomCluster) end(id stepID, status Status) {
	server := c.servers[id.server]
	server.Statuses[id.index] = status
	for _, barrier := range server.Steps[id.index].ReportsTo {
		result, decided := c.counters[barrier].Record(barrier, id.server, "s", status)
		if !decided {
			continue
		}
		for i := range c.servers {
			c.servers[i].BarrierResults.Add(result)
		}
	}
}

// hasDependencies works out from the statuses alone, without the barriers' results, whether a step may run.
func (c *randomCluster) hasDependencies(id stepID) bool {
	step := c.servers[id.server].Steps[id.index]
	for _, barrier := range step.Awaits {
		satisfied := 0
		for _, member := range c.members[barrier] {
			if c.status(member).Satisfies() {
				satisfied++
			}
		}
		if satisfied < c.counters[barrier].Need {
			return false
		}
	}
	for _, index := range step.After {
		if !c.status(stepID{id.server, index}).Satisfies() {
			return false
		}
	}
	return true
}

// advance blocks and starts every step that it can. It returns the active steps, and whether any step was blocked.
func (c *randomCluster) advance(t *testing.T) (active []stepID, blockedAny bool) {
	for i := range c.servers {
		for _, blocked := range c.servers[i].BlockedSteps() {
			c.end(stepID{i, blocked.Step}, Blocked)
			blockedAny = true
		}

		ready := c.servers[i].ReadySteps()
		require.True(t, slices.IsSorted(ready))
		for _, index := range ready {
			require.True(t, c.hasDependencies(stepID{i, index}), "a step started before its dependencies")
			c.servers[i].Statuses[index] = Active
		}
		active = append(active, c.checkActiveSteps(t, i)...)
	}
	return active, blockedAny
}

// checkActiveSteps returns a server's active steps, and checks them against its locks and its limit.
func (c *randomCluster) checkActiveSteps(t *testing.T, server int) []stepID {
	var active []stepID
	held := map[string]bool{}
	for index, step := range c.servers[server].Steps {
		id := stepID{server, index}
		if c.status(id) != Active {
			continue
		}
		require.False(t, step.Lock != "" && held[step.Lock], "a lock is held twice")
		held[step.Lock] = true
		active = append(active, id)
	}
	require.LessOrEqual(t, len(active), c.servers[server].MaxParallel)
	return active
}

func TestRandomGraphsRunToTheEnd(t *testing.T) {
	for seed := range uint64(1000) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			c := newRandomCluster(seed)
			for {
				active, blockedAny := c.advance(t)
				if len(active) > 0 {
					status := oneOf(c.random, Completed, Completed, Completed, Outdated, Failed, Unknown)
					c.end(oneOf(c.random, active...), status)
				} else if !blockedAny {
					break
				}
			}

			for i, server := range c.servers {
				for index, status := range server.Statuses {
					require.True(t, status.IsFinal(), "the run is deadlocked")
					require.Equal(t, !c.hasDependencies(stepID{i, index}), status == Blocked,
						"a step is blocked exactly when a dependency is missing")
				}
			}
		})
	}
}

// hasCycle decides by the transitive closure, which shares no code with Cycles.
func hasCycle(edges [][]int) bool {
	count := len(edges)
	reaches := map[[2]int]bool{}
	for from, targets := range edges {
		for _, to := range targets {
			reaches[[2]int{from, to}] = true
		}
	}
	for via := range count {
		for from := range count {
			for to := range count {
				if reaches[[2]int{from, via}] && reaches[[2]int{via, to}] {
					reaches[[2]int{from, to}] = true
				}
			}
		}
	}
	for node := range count {
		if reaches[[2]int{node, node}] {
			return true
		}
	}
	return false
}

func TestCyclesAreFoundExactlyWhenThereAreAny(t *testing.T) {
	const count = 8
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 1))
		edges := make([][]int, count)
		for range random.IntN(12) {
			from := random.IntN(count)
			edges[from] = append(edges[from], random.IntN(count))
		}

		cycles := Cycles(count, func(node int) []int { return edges[node] })
		require.Equal(t, hasCycle(edges), len(cycles) > 0, "seed %d", seed)
		for _, cycle := range cycles {
			for i, node := range cycle {
				require.Contains(t, edges[node], cycle[(i+1)%len(cycle)], "seed %d", seed)
			}
		}
	}
}
