package rollout

import (
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Review is the health and the earlier failures of a run's servers, as observed before a batch.
// Its lists hold rising server indexes. The zero value has found nothing wrong.
type Review struct {
	// Retrying lists the servers on which a change failed in an earlier run, and which are still at work in this one.
	Retrying []int `json:"retrying,omitempty"`
	// Failed lists the servers on which a change failed in an earlier run, and which have failed again in this one.
	Failed []int `json:"failed,omitempty"`
	// Unhealthy lists the selected servers that have an unhealthy instance of a service.
	Unhealthy []int `json:"unhealthy,omitempty"`
	// Repairing lists the unhealthy servers that are still at work, and not in Retrying.
	Repairing []int `json:"repairing,omitempty"`
	// BeforeRetrying and BeforeRepairing list the servers that are queued for a slot, and without whose changes the
	// servers in Retrying or Repairing cannot go on.
	BeforeRetrying  []int     `json:"before_retrying,omitempty"`
	BeforeRepairing []int     `json:"before_repairing,omitempty"`
	Services        []Service `json:"services,omitempty"`
	// Names holds the names of the servers that a message may mention, by index.
	Names map[int]string `json:"names,omitempty"`
}

// Service lists the instances of one service, as rising indexes of their servers.
type Service struct {
	Name    string `json:"name"`
	Healthy []int  `json:"healthy,omitempty"`
	// Down instances do not serve, whatever the reason.
	Down []int `json:"down,omitempty"`
	// Unhealthy instances are those in Down that fail their health check.
	Unhealthy []int `json:"unhealthy,omitempty"`
}

// Server is one server's part in a run, at the time of a review.
type Server struct {
	Name     string
	Selected bool
	// FailedBefore is true if an earlier run has left a change failed or unverified.
	FailedBefore bool
	// FailedSteps lists the steps of this run that are known to repeat or undo that change.
	FailedSteps []int
	// Failed is true if anything has failed on the server in this run.
	Failed bool
	Done   bool
	// TasksStarted implies that the host has been reached. Until then, the server waits for its Gateways.
	TasksStarted bool
	// Gateways names the bastion and the NAT server that the server goes through.
	Gateways  []string
	WantsSlot bool
	// Steps and Statuses run parallel.
	Steps    []dag.Step
	Statuses []dag.Status
	// AddressBarriers lists the barriers that still wait for the server's address.
	AddressBarriers []int
}

// NewReview classifies the servers, which are given by their indexes in the run.
// results holds the barriers that have been decided so far.
func NewReview(servers []Server, services []Service, results dag.BarrierResults) Review {
	review := Review{Services: services, Names: map[int]string{}}

	var unhealthy dag.Set
	for _, service := range services {
		for _, i := range service.Down {
			review.Names[i] = servers[i].Name
		}
		for _, i := range service.Unhealthy {
			unhealthy.Add(i)
		}
	}

	for i, server := range servers {
		if server.Selected {
			review.classify(i, server, unhealthy.Has(i))
		}
	}

	review.BeforeRetrying = prerequisites(servers, results, review.Retrying)
	review.BeforeRepairing = prerequisites(servers, results, review.Repairing)
	return review
}

func (r *Review) classify(index int, server Server, isUnhealthy bool) {
	isAtWork := !server.Failed && !server.Done
	switch {
	case server.FailedBefore && isAtWork:
		r.Retrying = append(r.Retrying, index)
		r.Names[index] = server.Name
	case server.FailedBefore && server.Failed:
		r.Failed = append(r.Failed, index)
		r.Names[index] = server.Name
	case isUnhealthy && isAtWork:
		r.Repairing = append(r.Repairing, index)
	}

	if isUnhealthy {
		r.Unhealthy = append(r.Unhealthy, index)
	}
}

// HasPendingRepairs reports whether any server is in Retrying or Repairing.
func (r *Review) HasPendingRepairs() bool {
	return len(r.Retrying)+len(r.Repairing) > 0
}

// IsPendingRepair reports whether the server is in Retrying or Repairing.
func (r *Review) IsPendingRepair(server int) bool {
	return containsSorted(r.Retrying, server) || containsSorted(r.Repairing, server)
}
