package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Timeline is the attempts of the last run that made any.
type Timeline struct {
	Run   int
	Took  text.Duration
	Bars  []Bar
	Ticks []Tick
	// Omitted counts the bars that there was no room for. None of them is on the critical path.
	Omitted int
}

// Bar is one task's last attempt. Left and Width are percentages.
type Bar struct {
	Server, Task string
	ledger.Attempt
	Took        text.Duration
	Left, Width float64
	Critical    bool
	slot        desired.TaskInstance
}

// Tick is a mark on the axis.
type Tick struct {
	Left  float64
	Label text.Duration
}

const maxBars = 400

// NewTimeline takes a ledger for each of the plan's servers.
func NewTimeline(p *desired.Cluster, ledgers []ledger.Ledger, now time.Time) (t Timeline) {
	for _, slot := range p.TaskInstances() {
		entry := ledgers[slot.Server].Entry(p.TaskAt(slot).Name)
		if entry.Last.StartedAt.IsZero() || entry.Run < t.Run || entry.Source != ledger.FromRun {
			continue
		}
		if entry.Run > t.Run {
			t.Run, t.Bars = entry.Run, nil
		}
		bar := Bar{Server: p.Servers[slot.Server].Name, Task: entry.Task, Attempt: entry.Last, slot: slot}
		bar.EndedAt = cmp.Or(bar.EndedAt, now)
		t.Bars = append(t.Bars, bar)
	}
	if len(t.Bars) == 0 {
		return t
	}
	slices.SortStableFunc(t.Bars, func(a, b Bar) int { return a.StartedAt.Compare(b.StartedAt) })
	began, last := t.Bars[0].StartedAt, t.latest(func(*Bar) bool { return true })
	whole := max(last.EndedAt.Sub(began), time.Millisecond)
	for ; last != nil; last = t.heldUp(p, last) {
		last.Critical = true
	}
	t.Took = text.Duration(whole)
	all := t.Bars
	t.Bars = nil
	for _, bar := range all {
		took := bar.EndedAt.Sub(bar.StartedAt)
		bar.Took, bar.Left, bar.Width = text.Duration(took), 100*float64(bar.StartedAt.Sub(began))/float64(whole), 100*float64(took)/float64(whole)
		if len(t.Bars) < maxBars || bar.Critical {
			t.Bars = append(t.Bars, bar)
		}
	}
	t.Omitted = len(all) - len(t.Bars)
	for quarter := range time.Duration(4) {
		t.Ticks = append(t.Ticks, Tick{Left: 25 * float64(quarter), Label: text.Duration(whole * quarter / 4)})
	}
	return t
}

func (t *Timeline) latest(passes func(*Bar) bool) (last *Bar) {
	for i := range t.Bars {
		bar := &t.Bars[i]
		if passes(bar) && (last == nil || !bar.EndedAt.Before(last.EndedAt)) {
			last = bar
		}
	}
	return last
}

// heldUp returns the last attempt that one had to wait for: a dependency on another server, or whatever had its own server's slot.
func (t *Timeline) heldUp(p *desired.Cluster, waiter *Bar) *Bar {
	task := p.TaskAt(waiter.slot)
	return t.latest(func(other *Bar) bool {
		if other.Critical || other.EndedAt.After(waiter.StartedAt) {
			return false
		}
		if other.slot.Server == waiter.slot.Server {
			lock := task.Lock != "" && task.Lock == p.TaskAt(other.slot).Lock
			if p.Servers[waiter.slot.Server].ParallelTasks < len(p.Servers[waiter.slot.Server].Tasks) || lock || slices.Contains(task.After, other.Task) {
				return true
			}
		}
		return slices.ContainsFunc(task.Awaits, func(i int) bool {
			return p.Barriers[i].Task == other.Task && slices.Contains(p.Barriers[i].Servers, other.slot.Server)
		})
	})
}
