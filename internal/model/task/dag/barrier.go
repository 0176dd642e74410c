package dag

import (
	"fmt"
	"slices"
)

// BarrierResult says that a barrier is open, or that it will never open in this run.
type BarrierResult struct {
	// Barrier is the barrier's index in the desired state.
	Barrier int  `json:"barrier"`
	Open    bool `json:"open"`
	// Reason says why the barrier stays closed.
	Reason string `json:"reason,omitempty"`
}

// BarrierResults has at most one result for each barrier, sorted by barrier.
type BarrierResults []BarrierResult

// Find returns the result of a barrier, if it has one.
func (r BarrierResults) Find(barrier int) (BarrierResult, bool) {
	i, found := r.search(barrier)
	if !found {
		return BarrierResult{}, false
	}
	return r[i], true
}

// Add records results. It ignores a result for a barrier that already has one.
func (r *BarrierResults) Add(results ...BarrierResult) {
	for _, result := range results {
		i, found := r.search(result.Barrier)
		if !found {
			*r = slices.Insert(*r, i, result)
		}
	}
}

func (r BarrierResults) search(barrier int) (index int, found bool) {
	return slices.BinarySearchFunc(r, barrier, func(result BarrierResult, barrier int) int {
		return result.Barrier - barrier
	})
}

// BarrierCounter counts how one task has ended on the servers that a barrier waits for.
type BarrierCounter struct {
	// Task is empty for the barrier that waits for the servers to have addresses.
	Task string `json:"task"`
	// The barrier opens once Need of the Total servers have satisfied it.
	Need  int `json:"need"`
	Total int `json:"of"`
	// Counted has the servers that have reported, so that a repeated report is not counted twice.
	Counted     Set `json:"heard,omitempty"`
	Satisfied   int `json:"satisfied,omitempty"`
	Unsatisfied int `json:"lost,omitempty"`
}

// Record counts one server's final status. It returns the barrier's result if this report is the one that decides it.
func (c *BarrierCounter) Record(barrier, server int, serverName string, status Status) (BarrierResult, bool) {
	if c.isDecided() || c.Counted.Has(server) {
		return BarrierResult{}, false
	}

	c.Counted.Add(server)
	if status.Satisfies() {
		c.Satisfied++
	} else {
		c.Unsatisfied++
	}
	if !c.isDecided() {
		return BarrierResult{}, false
	}

	// Later reports are ignored anyway, and the counter is part of the run's stored progress.
	c.Counted = nil
	if c.isOpen() {
		return BarrierResult{Barrier: barrier, Open: true}, true
	}
	return BarrierResult{Barrier: barrier, Reason: c.closedReason(serverName, status)}, true
}

func (c *BarrierCounter) isOpen() bool { return c.Satisfied >= c.Need }

func (c *BarrierCounter) isDecided() bool {
	canStillOpen := c.Total-c.Unsatisfied >= c.Need
	return c.isOpen() || !canStillOpen
}

// closedReason names the server whose report has closed the barrier for good.
func (c *BarrierCounter) closedReason(server string, status Status) string {
	switch {
	case c.Task == "":
		return "it needs the other servers' addresses, and " + server + " has no address"
	case c.Need == c.Total:
		return fmt.Sprintf("needs %s on %s, which %s", c.Task, server, status.Explain())
	default:
		return fmt.Sprintf("needs %s on %d of %d servers; on %s, the last chance, it %s",
			c.Task, c.Need, c.Total, server, status.Explain())
	}
}
