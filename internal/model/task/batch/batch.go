// Package batch decides how far one activity goes through a batch of tasks before it returns to the workflow.
//
// An activity costs Temporal more than a small script costs its host, so quick installs share one. The price is that
// slipway status, and a pause, lag behind for as long as the activity runs. The limits here bound that lag.
// Package ledger explains how a batch is recorded.
package batch

import (
	"sync"
	"time"
)

const (
	// An attempt is quick if it takes at most quickFactor times the average, within the two bounds.
	quickFactor = 4
	minQuick    = time.Second
	maxQuick    = 4 * time.Second
	// averageWindow is roughly how many attempts the moving average covers.
	averageWindow = 16
	// quickAttemptsPerBatch times the limit for one attempt is the limit for a whole batch.
	quickAttemptsPerBatch = 6
)

// Pace tells a slow script from a busy worker, on which every attempt takes longer. With a fixed limit, load would
// break batches into more activities, which would add to the load.
//
// The zero value is ready to use, and it is safe for concurrent use.
type Pace struct {
	mutex sync.Mutex
	// average is a moving average over the attempts that were quick.
	average time.Duration
}

// QuickLimit returns how long an attempt may take and still be followed by another in the same activity.
func (p *Pace) QuickLimit() time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return min(max(quickFactor*p.average, minQuick), maxQuick)
}

// Observe records the duration of a quick attempt that has succeeded.
func (p *Pace) Observe(duration time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.average += (duration - p.average) / averageWindow
}

// AllowsNext reports whether a batch that has run for this long may start another task.
//
// It may not if the last task has produced outputs. Later logs are masked with the outputs that the ledger has, so new
// ones must reach the ledger first.
func (p *Pace) AllowsNext(elapsed time.Duration, lastHadOutputs bool) bool {
	return !lastHadOutputs && elapsed < quickAttemptsPerBatch*p.QuickLimit()
}

// The bounds on how long a worker relies on a run's response about whether it is paused or cancelled.
const (
	MinControlTTL = 100 * time.Millisecond
	MaxControlTTL = 6 * time.Second
)

// ControlTTL returns how long to rely on a response that a run is not paused, given how long the query took.
//
// Batches wait during the query, so a busy run is queried less often. A pause takes about as many round trips through
// Temporal to reach a server that is not in a batch.
func ControlTTL(queryTime time.Duration) time.Duration {
	const roundTrips = 4
	return min(max(roundTrips*queryTime, MinControlTTL), MaxControlTTL)
}
