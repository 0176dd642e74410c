package changeset

import (
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// RequestEstimate is how much of the project's rate limit a run would use.
type RequestEstimate struct {
	Needed int `json:"needed"`
	// Available is what is left of the limit, less the reserve for the cluster's own controllers.
	Available int `json:"available"`
	// Wait is how long the run would wait for the limit to refill, at one request a second.
	Wait text.Duration `json:"wait,omitempty"`
}

// The approximate numbers of requests. Each write is counted with the reads around it.
const (
	requestsToReadProject  = 12
	requestsPerStep        = 4
	requestsToCreateServer = 1
	requestsToStart        = 2
	requestsToUpdate       = 2
	requestsToDeleteServer = 3
	requestsToResize       = 8
	// requestsToPoll is about one minute of polling for the servers and actions.
	requestsToPoll = 50
	serversPerPage = 50
)

// estimateRequests returns nil if the API has not reported its rate limit.
func estimateRequests(project hetznerProject, servers roster, result Result) *RequestEstimate {
	limit := project.RateLimit
	if limit.Limit == 0 {
		return nil
	}

	needed := requestsToReadProject + len(project.Servers)/serversPerPage
	needed += requestsPerStep * (len(result.Work.Setup) + len(result.Work.Removals))
	for _, change := range result.Changes {
		needed += requestsInServerWork(change)
	}
	for _, s := range servers {
		if s.work.ResizeTo != "" {
			needed += requestsToResize
		} else if s.work.Create != nil && s.work.Create.AttachNetworkLater {
			needed += requestsPerStep + requestsToStart
		}
	}
	if len(result.Changes) > 0 {
		needed += requestsToPoll
	}

	available := max(0, limit.Remaining-inventory.RateLimitReserve(limit.Limit))
	refillTime := time.Duration(max(0, needed-available)) * time.Second
	return &RequestEstimate{Needed: needed, Available: available, Wait: text.Duration(refillTime)}
}

// requestsInServerWork counts the requests that a server's workflow makes for a change. Other changes have steps.
func requestsInServerWork(change Change) int {
	if change.Kind == inventory.KindVolume && change.Action != Delete {
		return requestsToUpdate
	}
	if change.Kind != inventory.KindServer {
		return 0
	}

	switch {
	case change.Action == Create:
		return requestsToCreateServer
	case change.IsDestructive():
		return requestsToDeleteServer
	default:
		return requestsToUpdate
	}
}
