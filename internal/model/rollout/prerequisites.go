package rollout

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// prepareStep is the step index that stands for creating a server's machine and reaching its host.
const prepareStep = -1

// stepRef is one step on one server.
type stepRef struct{ server, step int }

// prerequisites returns the servers that are queued for a slot, and that the failed steps of the given servers depend
// on, directly or not. The result is sorted.
func prerequisites(servers []Server, results dag.BarrierResults, dependents []int) []int {
	if len(dependents) == 0 {
		return nil
	}

	walk := &dependencyWalk{
		servers:      servers,
		results:      results,
		reporters:    pendingReporters(servers),
		visitedSteps: map[stepRef]bool{},
	}
	for _, i := range dependents {
		for _, step := range stepsToRepair(servers[i]) {
			walk.visit(stepRef{i, step})
		}
	}

	slices.Sort(walk.found)
	return slices.Compact(walk.found)
}

// stepsToRepair returns the server's failed steps that have yet to run again.
// If there are none, it is unknown which step repairs the server, so every unfinished step counts.
func stepsToRepair(server Server) []int {
	if !server.TasksStarted {
		return []int{prepareStep}
	}

	var unfinished, failed []int
	for step, status := range server.Statuses {
		if status.IsFinal() {
			continue
		}
		unfinished = append(unfinished, step)
		if slices.Contains(server.FailedSteps, step) {
			failed = append(failed, step)
		}
	}
	if len(failed) > 0 {
		return failed
	}
	return unfinished
}

// pendingReporters returns, by barrier, the steps that the barrier counts and that have yet to start.
func pendingReporters(servers []Server) map[int][]stepRef {
	reporters := map[int][]stepRef{}
	for i, server := range servers {
		for _, barrier := range server.AddressBarriers {
			reporters[barrier] = append(reporters[barrier], stepRef{i, prepareStep})
		}
		for step, status := range server.Statuses {
			if status != dag.Waiting {
				continue
			}
			for _, barrier := range server.Steps[step].ReportsTo {
				reporters[barrier] = append(reporters[barrier], stepRef{i, step})
			}
		}
	}
	return reporters
}

// dependencyWalk follows the dependencies of steps from server to server.
type dependencyWalk struct {
	servers   []Server
	results   dag.BarrierResults
	reporters map[int][]stepRef

	visitedSteps    map[stepRef]bool
	visitedBarriers dag.Set
	// found collects the servers on the way that are queued for a slot. It may list one several times.
	found []int
}

// visit follows everything that a step waits for.
func (w *dependencyWalk) visit(ref stepRef) {
	if w.visitedSteps[ref] {
		return
	}
	w.visitedSteps[ref] = true

	server := w.servers[ref.server]
	if ref.step == prepareStep {
		w.visitGateways(server)
		return
	}

	step := server.Steps[ref.step]
	for _, earlier := range step.After {
		w.visit(stepRef{ref.server, earlier})
	}
	for _, barrier := range step.Awaits {
		w.visitBarrier(barrier)
	}
}

func (w *dependencyWalk) visitBarrier(barrier int) {
	_, isDecided := w.results.Find(barrier)
	if isDecided || w.visitedBarriers.Has(barrier) {
		return
	}
	w.visitedBarriers.Add(barrier)

	for _, reporter := range w.reporters[barrier] {
		w.require(reporter)
	}
}

func (w *dependencyWalk) visitGateways(server Server) {
	if server.TasksStarted {
		return
	}
	for _, name := range server.Gateways {
		gateway := slices.IndexFunc(w.servers, func(other Server) bool { return other.Name == name })
		if gateway >= 0 && !w.servers[gateway].TasksStarted {
			w.require(stepRef{gateway, prepareStep})
		}
	}
}

// require records that a step on another server has to happen first, and follows what that step waits for.
func (w *dependencyWalk) require(ref stepRef) {
	if w.servers[ref.server].WantsSlot {
		w.found = append(w.found, ref.server)
	}
	w.visit(stepRef{ref.server, prepareStep})
	w.visit(ref)
}
