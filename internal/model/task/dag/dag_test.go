package dag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/text"
)

func TestReady(t *testing.T) {
	free, locked := Step{}, Step{Policy: Policy{Lock: "apt"}}
	for name, c := range map[string]struct {
		board Scheduler
		want  []int
	}{
		"listed order":                 {Scheduler{Steps: []Step{free, free, free}, Statuses: []Status{Waiting, Waiting, Waiting}, MaxParallel: 2}, []int{0, 1}},
		"an active step takes a slot":  {Scheduler{Steps: []Step{free, free}, Statuses: []Status{Waiting, Active}, MaxParallel: 1}, nil},
		"a waiting step takes none":    {Scheduler{Steps: []Step{{Awaits: []int{0}}, {After: []int{0}}, free}, Statuses: []Status{Waiting, Waiting, Waiting}, MaxParallel: 1}, []int{2}},
		"a skipped step satisfies":     {Scheduler{Steps: []Step{{After: []int{1}}, free}, Statuses: []Status{Waiting, Skipped}, MaxParallel: 1}, []int{0}},
		"but not what is under it":     {Scheduler{Steps: []Step{{After: []int{1}}, {After: []int{2}}, free}, Statuses: []Status{Waiting, Skipped, Active}, MaxParallel: 2}, nil},
		"an open barrier satisfies":    {Scheduler{Steps: []Step{{Awaits: []int{4}}}, Statuses: []Status{Waiting}, BarrierResults: BarrierResults{{Barrier: 4, Open: true}}, MaxParallel: 1}, []int{0}},
		"a lock among starting steps":  {Scheduler{Steps: []Step{locked, locked, free}, Statuses: []Status{Waiting, Waiting, Waiting}, MaxParallel: 3}, []int{0, 2}},
		"a lock held by an active one": {Scheduler{Steps: []Step{locked, locked}, Statuses: []Status{Waiting, Active}, MaxParallel: 3}, nil},
		"a paused step stops all":      {Scheduler{Steps: []Step{free, free}, Statuses: []Status{Waiting, Paused}, MaxParallel: 3}, nil},
	} {
		assert.Equal(t, c.want, c.board.ReadySteps(), name)
	}
}

func TestBlocksNameTheBlocker(t *testing.T) {
	board := Scheduler{
		Steps: []Step{
			{Task: "site", After: []int{1}}, {Task: "app", After: []int{2}}, {Task: "db"},
			{Task: "done", After: []int{2}}, {Task: "edge", Awaits: []int{0}}, {Task: "patient", Awaits: []int{1}},
		},
		Statuses:       []Status{Waiting, Waiting, Failed, Skipped, Waiting, Waiting},
		BarrierResults: BarrierResults{{Barrier: 0, Reason: "elsewhere"}},
	}
	assert.Equal(t, []BlockedStep{{1, "needs db, which failed"}, {4, "elsewhere"}, {0, "needs app, which is blocked"}}, board.BlockedSteps())
}

func TestTally(t *testing.T) {
	for name, c := range map[string]struct {
		need     int
		statuses []Status
		want     BarrierResult
	}{
		"all":               {3, []Status{Completed, Skipped, Completed}, BarrierResult{Open: true}},
		"all, one fails":    {3, []Status{Completed, Failed}, BarrierResult{Reason: "needs db on s, which failed"}},
		"any":               {1, []Status{Failed, Unknown, Completed}, BarrierResult{Open: true}},
		"two, out of reach": {2, []Status{NotRun, Unknown}, BarrierResult{Reason: "needs db on 2 of 3 servers; on s, the last chance, it has an unknown outcome"}},
	} {
		tally := BarrierCounter{Task: "db", Need: c.need, Total: 3}
		for server, status := range c.statuses {
			verdict, decided := tally.Record(0, server, "s", status)
			if assert.Equal(t, server == len(c.statuses)-1, decided, name) && decided {
				assert.Equal(t, c.want, verdict, name)
			}
			_, decided = tally.Record(0, server, "s", status)
			assert.False(t, decided, "%s: a repeated report", name)
		}
	}
}

func TestCycles(t *testing.T) {
	for _, c := range []struct{ edges, want [][]int }{
		{[][]int{{1, 2}, {3}, {3}, {}}, nil},
		{[][]int{{0}}, [][]int{{0}}},
		{[][]int{{1}, {2}, {3}, {1}}, [][]int{{1, 2, 3}}},
		{[][]int{{1, 2}, {0}, {3}, {2}}, [][]int{{0, 1}, {2, 3}}},
	} {
		assert.Equal(t, c.want, Cycles(len(c.edges), func(node int) []int { return c.edges[node] }))
	}
}

func TestBackoff(t *testing.T) {
	policy := Policy{RetryDelay: text.Duration(2 * time.Second)}
	for failures, want := range map[int]time.Duration{1: 2 * time.Second, 2: 4 * time.Second, 3: 8 * time.Second, 100: 5 * time.Minute} {
		assert.Equal(t, want, policy.Backoff(failures))
	}
	assert.Equal(t, time.Hour, Policy{RetryDelay: text.Duration(time.Hour)}.Backoff(5))
}
