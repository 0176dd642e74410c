package dag

import (
	"fmt"
	"slices"
)

// Status is how a step stands within one run. The ledger, in contrast, spans runs.
type Status string

// The statuses of a step.
const (
	Waiting Status = "waiting"
	// Active covers the pauses between attempts too: a retrying step keeps its slot and its lock.
	Active    Status = "active"
	Paused    Status = "paused"
	Completed Status = "completed"
	Skipped   Status = "skipped"
	// Outdated is a completed task that has changed, and has no way to be updated.
	Outdated Status = "outdated"
	Failed   Status = "failed"
	Blocked  Status = "blocked"
	Unknown  Status = "unknown"
	NotRun   Status = "not_run"
)

// IsFinal reports whether the run will do no more about the step.
func (s Status) IsFinal() bool { return s != Waiting && s != Active && s != Paused }

// Satisfies reports whether the step's dependents may run.
func (s Status) Satisfies() bool { return s == Completed || s == Skipped || s == Outdated }

// Explain ends the sentence "needs X, which ...".
func (s Status) Explain() string {
	switch s {
	case Failed:
		return "failed"
	case Blocked:
		return "is blocked"
	case Unknown:
		return "has an unknown outcome"
	default:
		return "has not run"
	}
}

// Scheduler is everything that the order of one server's steps depends on.
type Scheduler struct {
	Steps          []Step
	Statuses       []Status
	BarrierResults BarrierResults
	// MaxParallel is how many steps may be active at once.
	MaxParallel int
}

// BlockedStep is a waiting step that can no longer run.
type BlockedStep struct {
	Step   int
	Reason string
}

// BlockedSteps returns the waiting steps with a dependency that will not complete, directly or
// through another of the returned steps.
func (b Scheduler) BlockedSteps() []BlockedStep {
	b.Statuses = slices.Clone(b.Statuses)
	var blocks []BlockedStep
	for found := true; found; {
		found = false
		for i, status := range b.Statuses {
			if status != Waiting {
				continue
			}
			reason := b.blocker(b.Steps[i])
			if reason != "" {
				b.Statuses[i], found = Blocked, true
				blocks = append(blocks, BlockedStep{Step: i, Reason: reason})
			}
		}
	}
	return blocks
}

func (b Scheduler) blocker(step Step) string {
	for _, i := range step.After {
		status := b.Statuses[i]
		if status.IsFinal() && !status.Satisfies() {
			return fmt.Sprintf("needs %s, which %s", b.Steps[i].Task, status.Explain())
		}
	}
	for _, barrier := range step.Awaits {
		verdict, decided := b.BarrierResults.Find(barrier)
		if decided && !verdict.Open {
			return verdict.Reason
		}
	}
	return ""
}

// ReadySteps returns the steps to start now, in listed order. A step that waits holds no slot,
// so a limit can never deadlock with a dependency on another server.
func (b Scheduler) ReadySteps() []int {
	slots := b.MaxParallel
	var locks []string
	for i, status := range b.Statuses {
		switch status {
		case Paused:
			return nil
		case Active:
			slots, locks = slots-1, append(locks, b.Steps[i].Lock)
		default:
		}
	}
	var ready []int
	quiet := map[int]bool{}
	for i, step := range b.Steps {
		if len(ready) >= slots {
			break
		}
		if b.Statuses[i] == Waiting && b.satisfied(step) && b.upstreamIsQuiet(i, quiet) && (step.Lock == "" || !slices.Contains(locks, step.Lock)) {
			ready, locks = append(ready, i), append(locks, step.Lock)
		}
	}
	return ready
}

func (b Scheduler) satisfied(step Step) bool {
	for _, i := range step.After {
		if !b.Statuses[i].Satisfies() {
			return false
		}
	}
	for _, barrier := range step.Awaits {
		verdict, _ := b.BarrierResults.Find(barrier)
		if !verdict.Open {
			return false
		}
	}
	return true
}

// upstreamIsQuiet reports whether nothing that a step builds on is still to change. A skipped
// dependency satisfies at once, but what is under it may be in the middle of an update.
func (b Scheduler) upstreamIsQuiet(i int, known map[int]bool) bool {
	if quiet, seen := known[i]; seen {
		return quiet
	}
	undecided := func(barrier int) bool { _, decided := b.BarrierResults.Find(barrier); return !decided }
	busy := func(after int) bool { return !b.Statuses[after].IsFinal() || !b.upstreamIsQuiet(after, known) }
	known[i] = !slices.ContainsFunc(b.Steps[i].Awaits, undecided) && !slices.ContainsFunc(b.Steps[i].After, busy)
	return known[i]
}

// PendingBarrier returns the first barrier that is undecided.
func (b Scheduler) PendingBarrier() (barrier int, found bool) {
	for _, step := range b.Steps {
		for _, barrier := range step.Awaits {
			_, decided := b.BarrierResults.Find(barrier)
			if !decided {
				return barrier, true
			}
		}
	}
	return 0, false
}
