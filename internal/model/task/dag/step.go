// Package dag decides what may run when: the order on one server, the barriers between
// servers, and whether a graph has a cycle.
package dag

import (
	"cmp"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/op"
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
	// Drain is true if the server's Kubernetes node must be emptied before the task changes.
	Drain bool `json:"drain,omitempty"`
	// Disruptive is true if even the task's first install must roll.
	Disruptive bool  `json:"disruptive,omitempty"`
	Rollout    Limit `json:"rollout,omitzero"`
}

// Limit is how many running servers may change at once, and how many may fail. A zero Count or Percent sets no bound.
type Limit struct {
	Count       int `json:"count,omitempty"`
	Percent     int `json:"percent,omitempty"`
	MaxFailures int `json:"max_failures,omitempty"`
}

// Stricter returns the limit that keeps to both. The zero Limit stands for none yet.
func (l Limit) Stricter(other Limit) Limit {
	if l == (Limit{}) {
		return other
	}
	tighter := func(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	return Limit{Count: tighter(l.Count, other.Count), Percent: tighter(l.Percent, other.Percent), MaxFailures: min(l.MaxFailures, other.MaxFailures)}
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

// Work is what a run is asked to do about a task.
type Work struct {
	// Operation is empty for a task that the run leaves alone.
	Operation op.Op  `json:"operation,omitempty"`
	Profile   string `json:"profile"`
	// OnChange is what to run if the task is completed but has changed. Empty leaves it outdated.
	OnChange op.Op `json:"on_change,omitempty"`
	// IgnoresChanges is true for a task that stays as it was installed, and is never outdated.
	IgnoresChanges bool `json:"ignores_changes,omitempty"`
	// Content stands for the task's files and plain parameters. HasInputs is true if there is more
	// to it, which only a worker can know: secrets, uploads or other tasks' outputs.
	Content   digest.Digest `json:"content"`
	HasInputs bool          `json:"has_inputs,omitempty"`
	// Local tasks run on the worker.
	Local bool `json:"local,omitempty"`
	// Stored tasks have left the spec, and run from the files that the ledger points at.
	Stored bool `json:"stored,omitempty"`
	// Guarded is true if more than the script makes an attempt: a check, a rollback or a reboot.
	Guarded bool `json:"guarded,omitempty"`
}

// Step is one task on one server.
type Step struct {
	Task        string `json:"task"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	// Index is the task's in the plan.
	Index int `json:"index"`
	Work
	Policy
	// Reads names the facts that the task reads. ParamTypes is the one among them that its server cannot know.
	Reads      []string      `json:"reads,omitempty"`
	ParamTypes digest.Digest `json:"param_types,omitempty"`
	// After lists steps of the same server, by index, that must complete first.
	After []int `json:"after,omitempty"`
	// Awaits lists the barriers that must open first; Feeds, those that count this step.
	Awaits    []int `json:"awaits,omitempty"`
	ReportsTo []int `json:"feeds,omitempty"`
}
