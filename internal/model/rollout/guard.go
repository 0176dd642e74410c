package rollout

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// Stage says which servers a batch may take. Each batch belongs to one stage. The next batch is of the first stage that
// has a server to change, so broken servers are repaired before working ones are put at risk.
type Stage string

// The stages, in order. Each of the first four takes the servers in the field of Review that has its name.
const (
	stageRetrying        Stage = "retrying"
	stageBeforeRetrying  Stage = "before retrying"
	stageRepairing       Stage = "repairing"
	stageBeforeRepairing Stage = "before repairing"
	stageRemaining       Stage = ""
)

// guard keeps servers out of a batch because of what a review has found.
type guard struct {
	state  *State
	review *Review
	// servicesOf lists the services that each server is an instance of, as indexes into the review's.
	servicesOf map[int][]int
	// serving counts, for each service, the healthy instances that hold no slot.
	serving []int
	// failed lists the servers that count against every server's max_failures, besides those in the state's Failed.
	failed []int
	// unhealthy lists the other servers that may count against it. See countedAgainst.
	unhealthy []int
}

func newGuard(state *State, review *Review) *guard {
	g := &guard{
		state:      state,
		review:     review,
		servicesOf: map[int][]int{},
	}

	for i, service := range review.Services {
		g.serving = append(g.serving, len(service.Healthy))
		for _, server := range slices.Concat(service.Healthy, service.Down) {
			g.servicesOf[server] = append(g.servicesOf[server], i)
		}
	}
	for _, group := range state.Groups {
		for _, server := range group.Holding {
			g.takeOutOfService(server)
		}
	}

	// No server is counted twice.
	g.failed = slices.DeleteFunc(slices.Clone(review.Failed), state.Failed.Has)
	g.unhealthy = slices.DeleteFunc(slices.Clone(review.Unhealthy), func(server int) bool {
		return state.Failed.Has(server) || containsSorted(g.failed, server)
	})
	return g
}

// takeOutOfService records that a server holds a slot, so that its instances cannot be relied on.
func (g *guard) takeOutOfService(server int) {
	for _, i := range g.servicesOf[server] {
		if containsSorted(g.review.Services[i].Healthy, server) {
			g.serving[i]--
		}
	}
}

// openStages returns the stages that the next batch may be of, in order.
// No other server changes until the servers that failed in an earlier run have been tried again.
func (g *guard) openStages() []Stage {
	stages := []Stage{stageRetrying, stageBeforeRetrying}
	// A retrying server that is queued and still gets no slot is the last healthy instance of a service.
	// Another instance has to be repaired before it can change.
	if g.state.areAllWaiting(g.review.Retrying) {
		stages = append(stages, stageRepairing, stageBeforeRepairing)
	}
	if len(g.review.Retrying) == 0 {
		stages = append(stages, stageRemaining)
	}
	return stages
}

// admits reports whether a server may join a batch of the stage.
func (g *guard) admits(server int, limit dag.Limit, stage Stage) bool {
	if !g.isInStage(server, stage) {
		return false
	}
	return g.serviceThatNeeds(server) == nil && !g.exceedsMaxFailures(server, limit, stage)
}

func (g *guard) isInStage(server int, stage Stage) bool {
	switch stage {
	case stageRetrying:
		return containsSorted(g.review.Retrying, server)
	case stageBeforeRetrying:
		return containsSorted(g.review.BeforeRetrying, server)
	case stageRepairing:
		return containsSorted(g.review.Repairing, server)
	case stageBeforeRepairing:
		return containsSorted(g.review.BeforeRepairing, server)
	default:
		return true
	}
}

// serviceThatNeeds returns a service whose last healthy instance is on the server, or nil. A service with only one
// instance does not count, since it could otherwise never be changed.
func (g *guard) serviceThatNeeds(server int) *Service {
	// An unhealthy server may always start a batch, even if another of its services depends on it.
	if containsSorted(g.review.Unhealthy, server) && g.state.IsBetweenBatches() {
		return nil
	}

	for _, i := range g.servicesOf[server] {
		service := &g.review.Services[i]
		isLastHealthy := g.serving[i] <= 1 && containsSorted(service.Healthy, server)
		hasSeveralInstances := len(service.Healthy)+len(service.Down) > 1
		if isLastHealthy && hasSeveralInstances {
			return service
		}
	}
	return nil
}

// exceedsMaxFailures reports whether too many servers are broken for this one to change. It never holds up a repair.
func (g *guard) exceedsMaxFailures(server int, limit dag.Limit, stage Stage) bool {
	if stage == stageRetrying || stage == stageRepairing {
		return false
	}

	counted := len(g.countedAgainst(server, stage))
	// If only servers that held a slot have failed, ReleaseSlot has judged each by the limit of the one that failed.
	if counted == 0 {
		return false
	}
	return g.state.Failed.Len()+counted > limit.MaxFailures
}

// countedAgainst returns the servers that count against a server's max_failures, besides those that failed in a slot.
// An unhealthy server counts only in the last stage, and only if it has changes of its own in this run or shares a
// service with this server.
func (g *guard) countedAgainst(server int, stage Stage) []int {
	counted := slices.Clone(g.failed)
	if stage != stageRemaining {
		return counted
	}

	for _, other := range g.unhealthy {
		if other == server {
			continue
		}
		if g.state.Joined.Has(other) || g.shareService(server, other) {
			counted = append(counted, other)
		}
	}
	return counted
}

func (g *guard) shareService(server, other int) bool {
	return slices.ContainsFunc(g.servicesOf[other], func(service int) bool {
		return slices.Contains(g.servicesOf[server], service)
	})
}
