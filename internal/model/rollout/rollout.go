// Package rollout decides which running servers may change at the same time.
package rollout

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// Member is what the choice depends on. Servers that agree in all of it are interchangeable.
type Member struct {
	Pool         string    `json:"pool,omitempty"`
	Domain       string    `json:"domain,omitempty"`
	ControlPlane bool      `json:"control_plane,omitempty"`
	Limit        dag.Limit `json:"limit"`
}

type group struct {
	Member
	// Changing counts the group's servers that have changes in this run.
	Changing int `json:"changing"`
	// Waiting and Holding are rising server indexes. Taken counts the group's places in the present batch.
	Waiting []int `json:"waiting,omitempty"`
	Holding []int `json:"holding,omitempty"`
	Taken   int   `json:"taken,omitempty"`
}

// State is a run's rollout. A server asks for a turn only when it has a step that is ready,
// and gives the turn back when it has none, so a turn never waits for a dependency.
type State struct {
	Groups []group `json:"groups,omitempty"`
	Joined dag.Set `json:"joined,omitempty"`
	// Batch numbers the present batch. It takes latecomers until its first server is done, and is then Closed.
	Batch  int     `json:"batch,omitempty"`
	Closed bool    `json:"closed,omitempty"`
	Stage  Stage   `json:"stage,omitempty"`
	Failed dag.Set `json:"failed,omitempty"`
	// Stopped is true once more servers have failed than one of them allows.
	Stopped bool `json:"stopped,omitempty"`
}

func (s *State) group(member Member) *group {
	i := slices.IndexFunc(s.Groups, func(g group) bool { return g.Member == member })
	if i < 0 {
		i, s.Groups = len(s.Groups), append(s.Groups, group{Member: member})
	}
	return &s.Groups[i]
}

// Join counts a server as one that has changes to make.
func (s *State) Join(server int, member Member) {
	if s.Joined.Add(server) {
		s.group(member).Changing++
	}
}

// Ask puts a server in line for a turn.
func (s *State) Ask(server int, member Member) {
	s.Join(server, member)
	g := s.group(member)
	at, waits := slices.BinarySearch(g.Waiting, server)
	if !waits && !slices.Contains(g.Holding, server) {
		g.Waiting = slices.Insert(g.Waiting, at, server)
	}
}

// Leave ends a server's turn, or its wait for one. A failure counts only if it had the turn.
func (s *State) Leave(server int, failed bool) {
	for i := range s.Groups {
		g := &s.Groups[i]
		g.Waiting = slices.DeleteFunc(g.Waiting, func(other int) bool { return other == server })
		at := slices.Index(g.Holding, server)
		if at < 0 {
			continue
		}
		g.Holding, s.Closed = slices.Delete(g.Holding, at, at+1), true
		if failed && s.Failed.Add(server) && s.Failed.Len() > g.Limit.MaxFailures {
			s.Stopped = true
		}
	}
}

// Waiting counts the servers in line.
func (s *State) Waiting() (count int) {
	for _, g := range s.Groups {
		count += len(g.Waiting)
	}
	return count
}

// Between reports whether no server has a turn.
func (s *State) Between() bool {
	return !slices.ContainsFunc(s.Groups, func(g group) bool { return len(g.Holding) > 0 })
}

// Holds reports whether a server has a turn.
func (s *State) Holds(server int) bool {
	return slices.ContainsFunc(s.Groups, func(g group) bool { return slices.Contains(g.Holding, server) })
}

// MayGrant reports whether any server waits, and a batch is open or due.
func (s *State) MayGrant() bool {
	return !s.Stopped && s.Waiting() > 0 && (s.Between() || !s.Closed)
}

// Grant returns the servers whose turn it now is.
func (s *State) Grant(review *Review) []int {
	if !s.MayGrant() {
		return nil
	}
	guard := s.guard(review)
	if !s.Between() {
		return s.fill(guard)
	}
	for i := range s.Groups {
		s.Groups[i].Taken = 0
	}
	for _, stage := range guard.stages() {
		s.Stage = stage
		granted := s.fill(guard)
		if len(granted) > 0 {
			s.Batch, s.Closed = s.Batch+1, false
			return granted
		}
	}
	return nil
}

// fill adds to the present batch for as long as a server fits.
func (s *State) fill(guard *guard) (granted []int) {
	b := s.survey()
	// A batch only gets fuller, so a server that the guard has turned down need not be looked at again.
	next := make([]int, len(s.Groups))
	for {
		for i, g := range s.Groups {
			for next[i] < len(g.Waiting) && !guard.admits(g.Waiting[next[i]], g.Limit, s.Stage) {
				next[i]++
			}
		}
		i := b.choose(s.Groups, next)
		if i < 0 {
			return granted
		}
		g := &s.Groups[i]
		server := g.Waiting[next[i]]
		g.Waiting = slices.Delete(g.Waiting, next[i], next[i]+1)
		g.Holding = append(g.Holding, server)
		g.Taken++
		b.take(g.Member, 1)
		guard.take(server)
		granted = append(granted, server)
	}
}
