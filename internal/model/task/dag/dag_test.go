package dag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/text"
)

func TestReadySteps(t *testing.T) {
	free := Step{}
	locked := Step{Policy: Policy{Lock: "apt"}}
	after := func(step int) Step { return Step{After: []int{step}} }
	awaiting := func(barrier int) Step { return Step{Awaits: []int{barrier}} }

	for name, test := range map[string]struct {
		steps       []Step
		statuses    []Status
		barriers    BarrierResults
		maxParallel int
		want        []int
	}{
		"steps start in listed order": {
			steps:       []Step{free, free, free},
			statuses:    []Status{Waiting, Waiting, Waiting},
			maxParallel: 2,
			want:        []int{0, 1},
		},
		"an active step counts towards the limit": {
			steps:       []Step{free, free},
			statuses:    []Status{Waiting, Active},
			maxParallel: 1,
		},
		"a waiting step does not count towards the limit": {
			steps:       []Step{awaiting(0), after(0), free},
			statuses:    []Status{Waiting, Waiting, Waiting},
			maxParallel: 1,
			want:        []int{2},
		},
		"a skipped dependency satisfies": {
			steps:       []Step{after(1), free},
			statuses:    []Status{Waiting, Skipped},
			maxParallel: 1,
			want:        []int{0},
		},
		"a skipped dependency does not hide an active one behind it": {
			steps:       []Step{after(1), after(2), free},
			statuses:    []Status{Waiting, Skipped, Active},
			maxParallel: 2,
		},
		"an open barrier satisfies": {
			steps:       []Step{awaiting(4)},
			statuses:    []Status{Waiting},
			barriers:    BarrierResults{{Barrier: 4, Open: true}},
			maxParallel: 1,
			want:        []int{0},
		},
		"two steps with one lock do not start together": {
			steps:       []Step{locked, locked, free},
			statuses:    []Status{Waiting, Waiting, Waiting},
			maxParallel: 3,
			want:        []int{0, 2},
		},
		"an active step holds its lock": {
			steps:       []Step{locked, locked},
			statuses:    []Status{Waiting, Active},
			maxParallel: 3,
		},
		"a paused step stops all others": {
			steps:       []Step{free, free},
			statuses:    []Status{Waiting, Paused},
			maxParallel: 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			scheduler := Scheduler{
				Steps:          test.steps,
				Statuses:       test.statuses,
				BarrierResults: test.barriers,
				MaxParallel:    test.maxParallel,
			}
			assert.Equal(t, test.want, scheduler.ReadySteps())
		})
	}
}

func TestBlockedStepsNameWhatBlocksThem(t *testing.T) {
	scheduler := Scheduler{
		Steps: []Step{
			{Task: "site", After: []int{1}},
			{Task: "app", After: []int{2}},
			{Task: "db"},
			{Task: "skipped", After: []int{2}},
			{Task: "edge", Awaits: []int{0}},
			{Task: "undecided", Awaits: []int{1}},
		},
		Statuses:       []Status{Waiting, Waiting, Failed, Skipped, Waiting, Waiting},
		BarrierResults: BarrierResults{{Barrier: 0, Reason: "elsewhere"}},
	}
	want := []BlockedStep{
		{Step: 1, Reason: "needs db, which failed"},
		{Step: 4, Reason: "elsewhere"},
		{Step: 0, Reason: "needs app, which is blocked"},
	}
	assert.Equal(t, want, scheduler.BlockedSteps())
	assert.Equal(t, Waiting, scheduler.Statuses[0], "the caller's statuses stay as they are")
}

func TestABarrierIsDecidedOnceByItsLastNeededReport(t *testing.T) {
	for name, test := range map[string]struct {
		need     int
		statuses []Status
		want     BarrierResult
	}{
		"all":            {3, []Status{Completed, Skipped, Completed}, BarrierResult{Open: true}},
		"all, one fails": {3, []Status{Completed, Failed}, BarrierResult{Reason: "needs db on s, which failed"}},
		"any":            {1, []Status{Failed, Unknown, Completed}, BarrierResult{Open: true}},
		"two, out of reach": {2, []Status{NotRun, Unknown}, BarrierResult{
			Reason: "needs db on 2 of 3 servers; on s, the last chance, it has an unknown outcome",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			counter := BarrierCounter{Task: "db", Need: test.need, Total: 3}
			var result BarrierResult
			for server, status := range test.statuses {
				var decided bool
				result, decided = counter.Record(0, server, "s", status)
				assert.Equal(t, server == len(test.statuses)-1, decided)

				_, decided = counter.Record(0, server, "s", status)
				assert.False(t, decided, "a repeated report decides nothing")
			}
			assert.Equal(t, test.want, result)
		})
	}
}

func TestCycles(t *testing.T) {
	for name, test := range map[string]struct{ edges, want [][]int }{
		"a diamond":               {[][]int{{1, 2}, {3}, {3}, {}}, nil},
		"a loop on one node":      {[][]int{{0}}, [][]int{{0}}},
		"a path that leads there": {[][]int{{1}, {2}, {3}, {1}}, [][]int{{1, 2, 3}}},
		"two cycles":              {[][]int{{1, 2}, {0}, {3}, {2}}, [][]int{{0, 1}, {2, 3}}},
	} {
		edges := func(node int) []int { return test.edges[node] }
		assert.Equal(t, test.want, Cycles(len(test.edges), edges), name)
	}
}

func TestBackoffDoublesUpToFiveMinutes(t *testing.T) {
	for _, test := range []struct {
		retryDelay time.Duration
		failures   int
		want       time.Duration
	}{
		{2 * time.Second, 1, 2 * time.Second},
		{2 * time.Second, 2, 4 * time.Second},
		{2 * time.Second, 3, 8 * time.Second},
		{2 * time.Second, 100, 5 * time.Minute},
		{time.Hour, 5, time.Hour},
	} {
		policy := Policy{RetryDelay: text.Duration(test.retryDelay)}
		assert.Equal(t, test.want, policy.Backoff(test.failures), "%+v", test)
	}
}

func TestStricterKeepsToBothLimits(t *testing.T) {
	for _, test := range []struct{ a, b, want Limit }{
		{Limit{}, Limit{Count: 2, MaxFailures: 1}, Limit{Count: 2, MaxFailures: 1}},
		{Limit{Count: 3}, Limit{Count: 2}, Limit{Count: 2}},
		{Limit{Count: 3, MaxFailures: 2}, Limit{Percent: 25}, Limit{Count: 3, Percent: 25}},
	} {
		assert.Equal(t, test.want, test.a.Stricter(test.b))
	}
}

func TestTheHeadStartGrowsWithTheWaitingServersUpToALimit(t *testing.T) {
	for waiting, want := range map[int]time.Duration{0: 0, 2: 30 * time.Millisecond, 99: 300 * time.Millisecond} {
		assert.Equal(t, want, HeadStart(waiting), waiting)
	}
}
