// Package dag decides what may run when: the order on one server, the barriers between
// servers, and whether a graph has a cycle.
package dag

import (
	"time"

	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/text"
)

// OnError is what a server does when a task has used up its attempts.
type OnError string

// The choices of on_error.
const (
	Continue OnError = "continue"
	Stop     OnError = "stop"
	Pause    OnError = "pause"
)

// Policy is how a task is run, as opposed to what it runs.
type Policy struct {
	OnError    OnError       `json:"on_error"`
	Retries    int           `json:"retries,omitempty"`
	RetryDelay text.Duration `json:"retry_delay"`
	Timeout    text.Duration `json:"timeout"`
	Lock       string        `json:"lock,omitempty"`
}

// Backoff returns the wait after the given number of failed attempts. It doubles from
// RetryDelay up to five minutes, or to RetryDelay itself if that is longer.
func (p Policy) Backoff(failures int) time.Duration {
	delay := time.Duration(p.RetryDelay)
	ceiling := max(delay, 5*time.Minute)
	for ; failures > 1 && delay < ceiling; failures-- {
		delay *= 2
	}
	return min(delay, ceiling)
}

// Step is one task on one server.
type Step struct {
	Task        string `json:"task"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	// Content stands for the task's files and parameters.
	Content digest.Digest `json:"content"`
	Policy
	// After lists steps of the same server, by index, that must complete first.
	After []int `json:"after,omitempty"`
	// Awaits lists the barriers that must open first; Feeds, those that count this step.
	Awaits []int `json:"awaits,omitempty"`
	Feeds  []int `json:"feeds,omitempty"`
}
