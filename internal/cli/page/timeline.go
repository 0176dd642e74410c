package page

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

const (
	// maxBars keeps the page of a large cluster readable. The critical path is shown even beyond it.
	maxBars   = 400
	tickCount = 4
)

// Timeline shows the attempts of the last run that made any.
type Timeline struct {
	Run   int
	Took  text.Duration
	Bars  []Bar
	Ticks []Tick
	// Omitted counts the bars that there was no room for. None of them is on the critical path.
	Omitted int
}

// Bar is the last attempt of one task on one server.
type Bar struct {
	Server string
	Task   string
	ledger.Attempt
	Took text.Duration
	// Left and Width are percentages of the timeline's length.
	Left  float64
	Width float64
	// Critical is true for an attempt on the critical path.
	Critical bool

	instance desired.TaskInstance
}

// Tick is a label on the time axis.
type Tick struct {
	// Left is a percentage of the timeline's length.
	Left  float64
	Label text.Duration
}

// newTimeline takes a ledger for each server of the desired state.
func newTimeline(applied *desired.Cluster, ledgers []ledger.Ledger, now time.Time) Timeline {
	run, bars := lastRunBars(applied, ledgers, now)
	if len(bars) == 0 {
		return Timeline{}
	}

	start := bars[0].StartedAt
	last := lastToEnd(bars, func(*Bar) bool { return true })
	length := max(last.EndedAt.Sub(start), time.Millisecond)
	markCriticalPath(applied, bars, last)

	t := Timeline{Run: run, Took: text.Duration(length)}
	percentOf := func(d time.Duration) float64 { return 100 * float64(d) / float64(length) }
	for _, bar := range bars {
		if len(t.Bars) >= maxBars && !bar.Critical {
			t.Omitted++
			continue
		}
		took := bar.EndedAt.Sub(bar.StartedAt)
		bar.Took = text.Duration(took)
		bar.Left = percentOf(bar.StartedAt.Sub(start))
		bar.Width = percentOf(took)
		t.Bars = append(t.Bars, bar)
	}

	for i := range time.Duration(tickCount) {
		t.Ticks = append(t.Ticks, Tick{Left: 100 * float64(i) / tickCount, Label: text.Duration(length * i / tickCount)})
	}
	return t
}

// lastRunBars returns the number of the last run that made attempts, and those attempts, sorted by their start.
// An attempt that is still open ends now.
func lastRunBars(applied *desired.Cluster, ledgers []ledger.Ledger, now time.Time) (run int, bars []Bar) {
	for _, instance := range applied.TaskInstances() {
		entry := ledgers[instance.Server].Entry(applied.TaskAt(instance).Name)
		wasAttemptedByRun := !entry.Last.StartedAt.IsZero() && entry.Source == ledger.FromRun
		if !wasAttemptedByRun || entry.Run < run {
			continue
		}
		if entry.Run > run {
			run = entry.Run
			bars = nil
		}

		bar := Bar{Server: applied.Servers[instance.Server].Name, Task: entry.Task, Attempt: entry.Last, instance: instance}
		if bar.EndedAt.IsZero() {
			bar.EndedAt = now
		}
		bars = append(bars, bar)
	}
	slices.SortStableFunc(bars, func(a, b Bar) int { return a.StartedAt.Compare(b.StartedAt) })
	return run, bars
}

// markCriticalPath goes backwards from the last attempt, each time to the last attempt that it had to wait for.
func markCriticalPath(applied *desired.Cluster, bars []Bar, last *Bar) {
	current := last
	for current != nil {
		current.Critical = true
		waiter := current
		current = lastToEnd(bars, func(other *Bar) bool {
			endedBefore := !other.EndedAt.After(waiter.StartedAt)
			return !other.Critical && endedBefore && mustWaitFor(applied, waiter, other)
		})
	}
}

// lastToEnd returns the matching bar that ends last, or nil.
func lastToEnd(bars []Bar, matches func(*Bar) bool) *Bar {
	var last *Bar
	for i := range bars {
		bar := &bars[i]
		if matches(bar) && (last == nil || !bar.EndedAt.Before(last.EndedAt)) {
			last = bar
		}
	}
	return last
}

// mustWaitFor reports whether one task can be held up by another: by a dependency, by a lock, or by their server's
// limit on parallel tasks.
func mustWaitFor(applied *desired.Cluster, waiter, other *Bar) bool {
	task := applied.TaskAt(waiter.instance)
	if other.instance.Server == waiter.instance.Server {
		server := applied.Servers[waiter.instance.Server]
		limitsParallelism := server.ParallelTasks < len(server.Tasks)
		sharesLock := task.Lock != "" && task.Lock == applied.TaskAt(other.instance).Lock
		if limitsParallelism || sharesLock || slices.Contains(task.After, other.Task) {
			return true
		}
	}

	return slices.ContainsFunc(task.Awaits, func(index int) bool {
		barrier := applied.Barriers[index]
		return barrier.Task == other.Task && slices.Contains(barrier.Servers, other.instance.Server)
	})
}
