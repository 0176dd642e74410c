package rollout

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Stage says which servers a batch takes. Each batch is of one stage, and the first that has a server to change goes next.
type Stage string

// The stages, in order.
const (
	stageRetrying        Stage = "retrying"
	stageBeforeRetrying  Stage = "before retrying"
	stageRepairing       Stage = "repairing"
	stageBeforeRepairing Stage = "before repairing"
	stageRest            Stage = ""
)

// guard applies a review to a rollout.
type guard struct {
	*State
	review *Review
	// services has each server's, as indexes into the review's.
	services map[int][]int
	// spare counts, for each service, the healthy instances that have no turn.
	spare []int
	// failed has the servers that count against max_failures wherever they are, and unhealthy those that may.
	failed, unhealthy []int
}

func (s *State) guard(review *Review) *guard {
	g := &guard{State: s, review: review, services: map[int][]int{}}
	for i, service := range review.Services {
		g.spare = append(g.spare, len(service.Healthy))
		for _, server := range slices.Concat(service.Healthy, service.Down) {
			g.services[server] = append(g.services[server], i)
		}
	}
	for _, group := range s.Groups {
		for _, server := range group.Holding {
			g.take(server)
		}
	}
	g.failed = slices.DeleteFunc(slices.Clone(review.Failed), s.Failed.Has)
	g.unhealthy = slices.DeleteFunc(slices.Clone(review.Unhealthy), func(i int) bool { return s.Failed.Has(i) || has(g.failed, i) })
	return g
}

func (g *guard) take(server int) {
	for _, i := range g.services[server] {
		if has(g.review.Services[i].Healthy, server) {
			g.spare[i]--
		}
	}
}

// stages returns those that are open. Nothing else changes until the servers that failed before have been tried again.
func (g *guard) stages() []Stage {
	stages := []Stage{stageRetrying, stageBeforeRetrying}
	// One that waits and gets no turn is the last healthy instance, and needs another to be repaired first.
	if g.allWait(g.review.Retrying) {
		stages = append(stages, stageRepairing, stageBeforeRepairing)
	}
	if len(g.review.Retrying) == 0 {
		stages = append(stages, stageRest)
	}
	return stages
}

func (g *guard) allWait(servers []int) bool {
	return !slices.ContainsFunc(servers, func(server int) bool { return !g.waits(server) })
}

func (g *guard) waits(server int) bool {
	return slices.ContainsFunc(g.Groups, func(group group) bool { return has(group.Waiting, server) })
}

func (g *guard) inStage(server int, stage Stage) bool {
	switch stage {
	case stageRetrying:
		return has(g.review.Retrying, server)
	case stageBeforeRetrying:
		return has(g.review.BeforeRetrying, server)
	case stageRepairing:
		return has(g.review.Repairing, server)
	case stageBeforeRepairing:
		return has(g.review.BeforeRepairing, server)
	default:
		return true
	}
}

// admits reports whether a server may join a batch of the stage.
func (g *guard) admits(server int, limit dag.Limit, stage Stage) bool {
	return g.inStage(server, stage) && g.lastOf(server) == nil && !g.overBudget(server, limit, stage)
}

// lastOf returns a service with several instances that would have no healthy one without the server, or nil.
// An unhealthy server may always change, though then with no other.
func (g *guard) lastOf(server int) *Service {
	if has(g.review.Unhealthy, server) && g.Between() {
		return nil
	}
	for _, i := range g.services[server] {
		service := &g.review.Services[i]
		if g.spare[i] <= 1 && has(service.Healthy, server) && len(service.Healthy)+len(service.Down) > 1 {
			return service
		}
	}
	return nil
}

func (g *guard) overBudget(server int, limit dag.Limit, stage Stage) bool {
	if stage == stageRetrying || stage == stageRepairing {
		return false
	}
	// Failures in a turn are judged as they happen, by the limit of the server that failed.
	counted := len(g.counted(server, stage))
	return counted > 0 && g.Failed.Len()+counted > limit.MaxFailures
}

// counted returns the servers that count against a server's max_failures, beside those that failed in their turn.
// An unhealthy server counts if it has changes of its own, or shares a service with this one.
func (g *guard) counted(server int, stage Stage) []int {
	counted := slices.Clone(g.failed)
	if stage != stageRest {
		return counted
	}
	shares := func(service int) bool { return slices.Contains(g.services[server], service) }
	for _, other := range g.unhealthy {
		if other != server && (g.Joined.Has(other) || slices.ContainsFunc(g.services[other], shares)) {
			counted = append(counted, other)
		}
	}
	return counted
}

// Hold is why no server gets a turn.
type Hold struct {
	// Final is true if waiting cannot help. Reason then says why, and otherwise ends the sentence "waiting for ...".
	Final  bool
	Reason string
}

// Hold explains a Grant that has returned nothing, between two batches.
func (s *State) Hold(review *Review) Hold {
	g := s.guard(review)
	pending := slices.Concat(review.Retrying, review.Repairing)
	for _, stage := range g.stages() {
		// What is pending waits for its prerequisites, so to wait for it in turn would never end.
		prerequisite := stage == stageBeforeRetrying || stage == stageBeforeRepairing
		if !prerequisite && !g.allWait(pending) {
			continue
		}
		for _, group := range s.Groups {
			at := slices.IndexFunc(group.Waiting, func(server int) bool { return g.inStage(server, stage) })
			if at >= 0 {
				return Hold{Final: true, Reason: g.explain(group.Waiting[at], stage)}
			}
		}
	}
	return Hold{Reason: text.List(g.names(pending)) + " to be repaired, before any other server changes"}
}

func (g *guard) explain(server int, stage Stage) string {
	service := g.lastOf(server)
	if service != nil {
		return fmt.Sprintf("the rollout stopped before the last healthy instance of service %s; "+
			"repair it on %s, or take that out of the service's instances, and apply again", service.Name, text.List(g.names(service.Down)))
	}
	names := g.names(g.counted(server, stage))
	return fmt.Sprintf("the rollout stopped, since more servers are failed or unhealthy than max_failures allows (%s); "+
		"repair them and apply again, leave them out with --exclude, or raise rollout.max_failures", text.List(names))
}

func (g *guard) names(servers []int) (names []string) {
	for _, server := range servers {
		names = append(names, g.review.Names[server])
	}
	return names
}
