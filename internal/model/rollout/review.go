package rollout

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// Review is how the servers stand before a batch. The zero value has found nothing wrong.
type Review struct {
	// Retrying servers had a change fail in an earlier run, and are still at work in this one. Failed ones have failed again.
	Retrying []int `json:"retrying,omitempty"`
	Failed   []int `json:"failed,omitempty"`
	// Unhealthy servers are selected, and have an unhealthy instance. Repairing are those of them that are still at work.
	Unhealthy []int `json:"unhealthy,omitempty"`
	Repairing []int `json:"repairing,omitempty"`
	// These servers wait for a turn, and those that are retrying or repairing cannot go on without them.
	BeforeRetrying  []int     `json:"before_retrying,omitempty"`
	BeforeRepairing []int     `json:"before_repairing,omitempty"`
	Services        []Service `json:"services,omitempty"`
	// Names has the servers that a message may mention.
	Names map[int]string `json:"names,omitempty"`
}

// Service is the instances of one service, by server.
type Service struct {
	Name    string `json:"name"`
	Healthy []int  `json:"healthy,omitempty"`
	// Down instances do not serve, whatever the reason. Unhealthy are those of them that fail their health check.
	Down      []int `json:"down,omitempty"`
	Unhealthy []int `json:"unhealthy,omitempty"`
}

// Server is one server's part in a run, at the time of a review.
type Server struct {
	Name     string
	Selected bool
	// FailedBefore is true if an earlier run has left a change failed or unproven. FailedSteps are known to be part of it.
	FailedBefore bool
	FailedSteps  []int
	// Failed is true if anything has failed in this run.
	Failed, Done bool
	// Prepared is true once the host has been reached. Until then, it waits for its Gateways.
	Prepared  bool
	Gateways  []string
	WantsTurn bool
	Steps     []dag.Step
	Statuses  []dag.Status
	// AddressFeeds lists the barriers that still wait for its address.
	AddressFeeds []int
}

// NewReview takes the servers by their indexes in the run, and the verdicts so far.
func NewReview(servers []Server, services []Service, verdicts dag.BarrierResults) Review {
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
		if !server.Selected {
			continue
		}
		working := !server.Failed && !server.Done
		switch {
		case server.FailedBefore && working:
			review.Retrying, review.Names[i] = append(review.Retrying, i), server.Name
		case server.FailedBefore && server.Failed:
			review.Failed, review.Names[i] = append(review.Failed, i), server.Name
		case unhealthy.Has(i) && working:
			review.Repairing = append(review.Repairing, i)
		}
		if unhealthy.Has(i) {
			review.Unhealthy = append(review.Unhealthy, i)
		}
	}
	review.BeforeRetrying = prerequisites(servers, verdicts, review.Retrying)
	review.BeforeRepairing = prerequisites(servers, verdicts, review.Repairing)
	return review
}

// Pending reports whether any server is still retrying or repairing.
func (r *Review) Pending() bool { return len(r.Retrying)+len(r.Repairing) > 0 }

// Awaits reports whether a server is retrying or repairing.
func (r *Review) Awaits(server int) bool { return has(r.Retrying, server) || has(r.Repairing, server) }

// has takes rising indexes.
func has(servers []int, server int) bool {
	_, found := slices.BinarySearch(servers, server)
	return found
}
