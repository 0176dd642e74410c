package rollout

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// Blocker says why no queued server gets a slot.
type Blocker struct {
	// Permanent is true if waiting cannot help, so that the rollout has to stop.
	Permanent bool
	// Reason is the message that a permanent blocker stops the rollout with.
	// For any other blocker it completes the sentence "waiting for ...".
	Reason string
}

// Blocker explains why Grant has returned no server between two batches.
func (s *State) Blocker(review *Review) Blocker {
	guard := newGuard(s, review)
	pendingRepairs := slices.Concat(review.Retrying, review.Repairing)

	for _, stage := range guard.openStages() {
		// A pending repair that is not queued is still on its way, and may yet unblock the stage. That does not hold for
		// a prerequisite: the repair is waiting for the prerequisite, so waiting for the repair would never end.
		isPrerequisite := stage == stageBeforeRetrying || stage == stageBeforeRepairing
		if !isPrerequisite && !s.areAllWaiting(pendingRepairs) {
			continue
		}

		for _, group := range s.Groups {
			i := slices.IndexFunc(group.Waiting, func(server int) bool { return guard.isInStage(server, stage) })
			if i >= 0 {
				return Blocker{Permanent: true, Reason: guard.explainRefusal(group.Waiting[i], stage)}
			}
		}
	}
	return Blocker{Reason: review.listNames(pendingRepairs) + " to be repaired, before any other server changes"}
}

// explainRefusal says why the guard does not admit a server that is in the stage.
func (g *guard) explainRefusal(server int, stage Stage) string {
	service := g.serviceThatNeeds(server)
	if service != nil {
		return fmt.Sprintf("the rollout stopped before the last healthy instance of service %s; "+
			"repair it on %s, or take that out of the service's instances, and apply again",
			service.Name, g.review.listNames(service.Down))
	}
	return fmt.Sprintf("the rollout stopped, since more servers are failed or unhealthy than max_failures allows (%s); "+
		"repair them and apply again, leave them out with --exclude, or raise rollout.max_failures",
		g.review.listNames(g.countedAgainst(server, stage)))
}

func (r *Review) listNames(servers []int) string {
	var names []string
	for _, server := range servers {
		names = append(names, r.Names[server])
	}
	return text.List(names)
}
