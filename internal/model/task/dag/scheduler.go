package dag

import (
	"fmt"
	"slices"
)

// Scheduler holds everything that the order of one server's steps depends on. Its methods change none of it.
type Scheduler struct {
	Steps []Step
	// Statuses has one status for each step.
	Statuses       []Status
	BarrierResults BarrierResults
	// MaxParallel is how many steps may be active at once.
	MaxParallel int
}

// ReadySteps returns the indexes of the steps to start, in listed order. While a step is paused there are none.
//
// A waiting step does not count towards MaxParallel, so that limit can never deadlock with a dependency on another
// server.
func (s Scheduler) ReadySteps() []int {
	if slices.Contains(s.Statuses, Paused) {
		return nil
	}

	capacity := s.MaxParallel
	var heldLocks []string
	for i, status := range s.Statuses {
		if status == Active {
			capacity--
			heldLocks = append(heldLocks, s.Steps[i].Lock)
		}
	}

	var ready []int
	upstreamFinal := map[int]bool{}
	for i, step := range s.Steps {
		if len(ready) >= capacity {
			break
		}
		isLockedOut := step.Lock != "" && slices.Contains(heldLocks, step.Lock)
		if s.Statuses[i] != Waiting || isLockedOut {
			continue
		}
		if s.isSatisfied(step) && s.isUpstreamFinal(i, upstreamFinal) {
			ready = append(ready, i)
			heldLocks = append(heldLocks, step.Lock)
		}
	}
	return ready
}

// isSatisfied reports whether the step's direct dependencies allow it to run.
func (s Scheduler) isSatisfied(step Step) bool {
	for _, dependency := range step.After {
		if !s.Statuses[dependency].Satisfies() {
			return false
		}
	}
	for _, barrier := range step.Awaits {
		result, _ := s.BarrierResults.Find(barrier)
		if !result.Open {
			return false
		}
	}
	return true
}

// isUpstreamFinal reports whether all direct and indirect dependencies of a step have ended. The direct ones are not
// enough: a skipped dependency satisfies at once, while a step that it depends on may be in the middle of an update.
// cache keeps the answers by step.
func (s Scheduler) isUpstreamFinal(step int, cache map[int]bool) bool {
	if final, cached := cache[step]; cached {
		return final
	}

	mayStillChange := func(dependency int) bool {
		return !s.Statuses[dependency].IsFinal() || !s.isUpstreamFinal(dependency, cache)
	}
	awaitsBarrier := slices.ContainsFunc(s.Steps[step].Awaits, s.isUndecided)
	final := !awaitsBarrier && !slices.ContainsFunc(s.Steps[step].After, mayStillChange)
	cache[step] = final
	return final
}

func (s Scheduler) isUndecided(barrier int) bool {
	_, decided := s.BarrierResults.Find(barrier)
	return !decided
}

// PendingBarrier returns the first barrier that a step awaits and that has no result yet.
func (s Scheduler) PendingBarrier() (barrier int, found bool) {
	for _, step := range s.Steps {
		for _, barrier := range step.Awaits {
			if s.isUndecided(barrier) {
				return barrier, true
			}
		}
	}
	return 0, false
}

// BlockedStep is a waiting step that cannot run in this run.
type BlockedStep struct {
	// Step is the step's index.
	Step   int
	Reason string
}

// BlockedSteps returns the waiting steps with a dependency that will not complete. That includes the steps that
// depend on another of the returned steps.
func (s Scheduler) BlockedSteps() []BlockedStep {
	s.Statuses = slices.Clone(s.Statuses)

	var blocked []BlockedStep
	for {
		countBefore := len(blocked)
		for i, status := range s.Statuses {
			if status != Waiting {
				continue
			}
			reason := s.blockReason(s.Steps[i])
			if reason != "" {
				s.Statuses[i] = Blocked
				blocked = append(blocked, BlockedStep{Step: i, Reason: reason})
			}
		}
		if len(blocked) == countBefore {
			return blocked
		}
	}
}

// blockReason names the first direct dependency of the step that will not complete. It is empty if there is none.
func (s Scheduler) blockReason(step Step) string {
	for _, dependency := range step.After {
		status := s.Statuses[dependency]
		if status.IsFinal() && !status.Satisfies() {
			return fmt.Sprintf("needs %s, which %s", s.Steps[dependency].Task, status.Explain())
		}
	}
	for _, barrier := range step.Awaits {
		result, decided := s.BarrierResults.Find(barrier)
		if decided && !result.Open {
			return result.Reason
		}
	}
	return ""
}
