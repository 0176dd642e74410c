package dag

import (
	"fmt"
	"math/bits"
	"slices"
)

// BarrierResult says that a barrier, a dependency on other servers, is open or will never open in this run.
type BarrierResult struct {
	Barrier int    `json:"barrier"`
	Open    bool   `json:"open"`
	Reason  string `json:"reason,omitempty"`
}

// BarrierResults is a set of verdicts, ordered by barrier.
type BarrierResults []BarrierResult

func (v BarrierResults) search(barrier int) (int, bool) {
	return slices.BinarySearchFunc(v, barrier, func(verdict BarrierResult, barrier int) int { return verdict.Barrier - barrier })
}

// Find returns the verdict on a barrier, if there is one.
func (v BarrierResults) Find(barrier int) (BarrierResult, bool) {
	i, found := v.search(barrier)
	if found {
		return v[i], true
	}
	return BarrierResult{}, false
}

// Add records verdicts. The first verdict on a barrier stands.
func (v *BarrierResults) Add(verdicts ...BarrierResult) {
	for _, verdict := range verdicts {
		i, found := v.search(verdict.Barrier)
		if !found {
			*v = slices.Insert(*v, i, verdict)
		}
	}
}

// BarrierCounter counts how one task has ended on the servers behind a barrier or, with no Task, which have an address.
type BarrierCounter struct {
	Task  string `json:"task"`
	Need  int    `json:"need"`
	Total int    `json:"of"`
	// Counted makes a repeated report harmless.
	Counted     Set `json:"heard,omitempty"`
	Satisfied   int `json:"satisfied,omitempty"`
	Unsatisfied int `json:"lost,omitempty"`
}

// Record takes one server's final status, and returns the verdict if that decides the barrier.
func (t *BarrierCounter) Record(barrier, server int, serverName string, status Status) (BarrierResult, bool) {
	if t.Satisfied >= t.Need || t.Total-t.Unsatisfied < t.Need || !t.Counted.Add(server) {
		return BarrierResult{}, false
	}
	verdict := BarrierResult{Barrier: barrier}
	if status.Satisfies() {
		t.Satisfied++
	} else {
		t.Unsatisfied++
	}
	switch {
	case t.Satisfied >= t.Need:
		verdict.Open = true
	case t.Total-t.Unsatisfied >= t.Need:
		return BarrierResult{}, false
	case t.Task == "":
		verdict.Reason = "it needs the other servers' addresses, and " + serverName + " has no address"
	case t.Need == t.Total:
		verdict.Reason = fmt.Sprintf("needs %s on %s, which %s", t.Task, serverName, status.Explain())
	default:
		verdict.Reason = fmt.Sprintf("needs %s on %d of %d servers; on %s, the last chance, it %s", t.Task, t.Need, t.Total, serverName, status.Explain())
	}
	t.Counted = nil
	return verdict, true
}

// Set is a set of server indexes, one bit each, small enough to carry thousands in a snapshot.
type Set []byte

// Has reports whether i is in the set.
func (s Set) Has(i int) bool { return i/8 < len(s) && s[i/8]&(1<<(i%8)) != 0 }

// Add puts i in the set, and reports whether it is new.
func (s *Set) Add(i int) bool {
	if s.Has(i) {
		return false
	}
	for len(*s) <= i/8 {
		*s = append(*s, 0)
	}
	(*s)[i/8] |= 1 << (i % 8)
	return true
}

// Len returns the number of members.
func (s Set) Len() (count int) {
	for _, octet := range s {
		count += bits.OnesCount8(octet)
	}
	return count
}

// Pick returns the items whose indexes are in the set.
func Pick[T any](s Set, items []T) []T {
	var picked []T
	for i, item := range items {
		if s.Has(i) {
			picked = append(picked, item)
		}
	}
	return picked
}
