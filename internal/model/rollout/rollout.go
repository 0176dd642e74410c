// Package rollout decides which running servers may change at the same time.
//
// A server requests a slot before it changes, and releases the slot afterwards. Slots are granted in batches. Start
// with State.Grant in rollout.go. batch.go sizes a batch and spreads it over failure domains. guard.go keeps servers
// out of a batch because of health and earlier failures, which review.go collects.
//
// The Run workflow calls this package, so a change to what it grants changes how recorded histories replay.
package rollout

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// Member holds the properties of a server that decide which batch it goes into.
// Servers that agree in all of them are interchangeable.
type Member struct {
	Pool string `json:"pool,omitempty"`
	// Domain is the failure domain.
	Domain       string    `json:"domain,omitempty"`
	ControlPlane bool      `json:"control_plane,omitempty"`
	Limit        dag.Limit `json:"limit"`
}

// group is the servers that have the same Member. Grouping keeps the state small for thousands of servers.
type group struct {
	Member
	// Changing counts the group's servers that have changes to make in this run.
	Changing int `json:"changing"`
	// Waiting lists the servers that have requested a slot, by rising index.
	Waiting []int `json:"waiting,omitempty"`
	// Holding lists the servers that hold a slot.
	Holding []int `json:"holding,omitempty"`
	// InBatch counts the group's servers in the current batch, including those that have released their slot.
	InBatch int `json:"taken,omitempty"`
}

// State is the rollout of one run. Servers are identified by their index in the run. Its JSON is a stored format.
//
// A server requests a slot only when it has a step that is ready, and releases the slot when it has none. So a server
// that holds a slot never waits for a dependency, and the rollout cannot deadlock.
type State struct {
	Groups []group `json:"groups,omitempty"`
	// Joined holds the servers that have changes to make in this run.
	Joined dag.Set `json:"joined,omitempty"`
	// Batch is the number of the current batch. It is 0 before the first.
	Batch int `json:"batch,omitempty"`
	// Closed is true once a server of the current batch has released its slot. Until then, late requests may still join.
	Closed bool `json:"closed,omitempty"`
	// Stage is the stage of the current batch.
	Stage Stage `json:"stage,omitempty"`
	// Failed holds the servers that failed while they held a slot.
	Failed dag.Set `json:"failed,omitempty"`
	// Stopped is true once more servers have failed than the limit of one of them allows.
	Stopped bool `json:"stopped,omitempty"`
}

// Join counts a server as one that has changes to make. Percentages are taken of that count. Joining twice is harmless.
func (s *State) Join(server int, member Member) {
	if s.Joined.Has(server) {
		return
	}
	s.Joined.Add(server)
	s.groupOf(member).Changing++
}

// RequestSlot queues a server for a slot, unless it is queued or holds one already.
func (s *State) RequestSlot(server int, member Member) {
	s.Join(server, member)

	g := s.groupOf(member)
	position, isWaiting := slices.BinarySearch(g.Waiting, server)
	if !isWaiting && !slices.Contains(g.Holding, server) {
		g.Waiting = slices.Insert(g.Waiting, position, server)
	}
}

// ReleaseSlot takes back a server's slot, or withdraws its request for one.
// A failure counts against max_failures only if the server held a slot.
func (s *State) ReleaseSlot(server int, failed bool) {
	for i := range s.Groups {
		g := &s.Groups[i]
		g.Waiting = slices.DeleteFunc(g.Waiting, func(other int) bool { return other == server })

		position := slices.Index(g.Holding, server)
		if position < 0 {
			continue
		}
		g.Holding = slices.Delete(g.Holding, position, position+1)
		s.Closed = true

		if !failed || s.Failed.Has(server) {
			continue
		}
		s.Failed.Add(server)
		if s.Failed.Len() > g.Limit.MaxFailures {
			s.Stopped = true
		}
	}
}

// WaitingCount returns the number of servers that are queued for a slot.
func (s *State) WaitingCount() int {
	count := 0
	for _, g := range s.Groups {
		count += len(g.Waiting)
	}
	return count
}

// IsBetweenBatches reports whether no server holds a slot.
func (s *State) IsBetweenBatches() bool {
	return !slices.ContainsFunc(s.Groups, func(g group) bool { return len(g.Holding) > 0 })
}

// HoldsSlot reports whether the server holds a slot.
func (s *State) HoldsSlot(server int) bool {
	return slices.ContainsFunc(s.Groups, func(g group) bool { return slices.Contains(g.Holding, server) })
}

// MayGrant reports whether a server is queued, and either the current batch is still open or the next one is due.
func (s *State) MayGrant() bool {
	if s.Stopped || s.WaitingCount() == 0 {
		return false
	}
	return s.IsBetweenBatches() || !s.Closed
}

// Grant gives slots to as many queued servers as the limits and the review allow, and returns those servers.
// It adds to the current batch while that is open, and starts the next one once every slot has been released.
func (s *State) Grant(review *Review) []int {
	if !s.MayGrant() {
		return nil
	}

	guard := newGuard(s, review)
	if !s.IsBetweenBatches() {
		return s.fillBatch(guard)
	}

	for i := range s.Groups {
		s.Groups[i].InBatch = 0
	}
	for _, stage := range guard.openStages() {
		s.Stage = stage
		granted := s.fillBatch(guard)
		if len(granted) > 0 {
			s.Batch++
			s.Closed = false
			return granted
		}
	}
	return nil
}

// fillBatch adds queued servers to the current batch for as long as one fits, and returns them.
func (s *State) fillBatch(guard *guard) []int {
	var granted []int
	batch := newBatch(s.Groups)

	// candidates holds, for each group, the position in its queue of the first server that the guard admits.
	// A batch only gets fuller, so a server that the guard has turned down need not be looked at again.
	candidates := make([]int, len(s.Groups))
	for {
		for i, g := range s.Groups {
			for candidates[i] < len(g.Waiting) && !guard.admits(g.Waiting[candidates[i]], g.Limit, s.Stage) {
				candidates[i]++
			}
		}

		chosen := batch.chooseGroup(s.Groups, candidates)
		if chosen < 0 {
			return granted
		}

		g := &s.Groups[chosen]
		position := candidates[chosen]
		server := g.Waiting[position]
		g.Waiting = slices.Delete(g.Waiting, position, position+1)
		g.Holding = append(g.Holding, server)
		g.InBatch++

		batch.add(g.Member, 1)
		guard.takeOutOfService(server)
		granted = append(granted, server)
	}
}

// groupOf returns the group of the member, and creates it if there is none.
func (s *State) groupOf(member Member) *group {
	i := slices.IndexFunc(s.Groups, func(g group) bool { return g.Member == member })
	if i < 0 {
		i = len(s.Groups)
		s.Groups = append(s.Groups, group{Member: member})
	}
	return &s.Groups[i]
}

func (s *State) isWaiting(server int) bool {
	return slices.ContainsFunc(s.Groups, func(g group) bool { return containsSorted(g.Waiting, server) })
}

func (s *State) areAllWaiting(servers []int) bool {
	return !slices.ContainsFunc(servers, func(server int) bool { return !s.isWaiting(server) })
}

// containsSorted is slices.Contains for a list of rising server indexes.
func containsSorted(servers []int, server int) bool {
	_, found := slices.BinarySearch(servers, server)
	return found
}
