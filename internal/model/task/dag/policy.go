package dag

import (
	"cmp"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

// OnError is what a server does when a task has used up its attempts.
type OnError string

// The values of on_error.
const (
	Continue OnError = "continue"
	Stop     OnError = "stop"
	Pause    OnError = "pause"
)

// maxBackoff is where the wait between attempts stops doubling.
const maxBackoff = 5 * time.Minute

// Policy says how a task is run. Unlike [Work], a change to it does not make the task run again.
type Policy struct {
	OnError    OnError       `json:"on_error"`
	Retries    int           `json:"retries,omitempty"`
	RetryDelay text.Duration `json:"retry_delay"`
	Timeout    text.Duration `json:"timeout"`
	// Lock is a name. Steps of one server that have the same lock never run at the same time.
	Lock string `json:"lock,omitempty"`
	// Drain is true if the server's Kubernetes node must be drained before the task changes.
	Drain bool `json:"drain,omitempty"`
	// Disruptive is true if even the task's first install needs a rollout slot.
	Disruptive bool  `json:"disruptive,omitempty"`
	Rollout    Limit `json:"rollout,omitzero"`
}

// Backoff returns the wait after the given number of failed attempts. It starts at RetryDelay and doubles up to five
// minutes. A RetryDelay that is longer than that is used as it is.
func (p Policy) Backoff(failures int) time.Duration {
	delay := time.Duration(p.RetryDelay)
	ceiling := max(delay, maxBackoff)
	for ; failures > 1 && delay < ceiling; failures-- {
		delay *= 2
	}
	return min(delay, ceiling)
}

// Limit says how many running servers may change at once, and how many of them may fail.
// A Count or Percent of zero sets no bound.
type Limit struct {
	Count       int `json:"count,omitempty"`
	Percent     int `json:"percent,omitempty"`
	MaxFailures int `json:"max_failures,omitempty"`
}

// Stricter returns the limit that satisfies both l and other. A zero l means that there is no limit yet, so that a
// caller can fold a list of limits into it.
func (l Limit) Stricter(other Limit) Limit {
	if l == (Limit{}) {
		return other
	}
	return Limit{
		Count:       lowerBound(l.Count, other.Count),
		Percent:     lowerBound(l.Percent, other.Percent),
		MaxFailures: min(l.MaxFailures, other.MaxFailures),
	}
}

// lowerBound returns the lower of two bounds, where zero means no bound.
func lowerBound(a, b int) int {
	if a == 0 || b == 0 {
		return cmp.Or(a, b)
	}
	return min(a, b)
}
