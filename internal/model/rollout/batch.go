package rollout

import (
	"cmp"
	"math"
)

// everywhere stands for all pools or all domains in a place. No name can be mistaken for it.
const everywhere = "*"

type place struct{ pool, domain string }

// batch is the arithmetic of filling one batch.
type batch struct {
	changing, taken map[place]int
	// domains counts the failure domains that have changes, by pool.
	domains map[string]int
	// room is the smallest size that a server in the batch allows it.
	room int
}

func places(m Member) [4]place {
	return [4]place{{everywhere, everywhere}, {everywhere, m.Domain}, {m.Pool, everywhere}, {m.Pool, m.Domain}}
}

func (s *State) survey() *batch {
	b := &batch{changing: map[place]int{}, taken: map[place]int{}, domains: map[string]int{}, room: math.MaxInt}
	for _, g := range s.Groups {
		if !g.ControlPlane && g.Changing > 0 {
			for _, at := range places(g.Member) {
				if b.changing[at] == 0 && at.domain != everywhere {
					b.domains[at.pool]++
				}
				b.changing[at] += g.Changing
			}
		}
		if g.Taken > 0 {
			b.take(g.Member, g.Taken)
		}
	}
	return b
}

func (b *batch) take(m Member, count int) {
	for _, at := range places(m) {
		b.taken[at] += count
	}
	b.room = min(b.room, sizeAllowedBy(m))
}

func sizeAllowedBy(m Member) int {
	if m.ControlPlane {
		return 1
	}
	return cmp.Or(m.Limit.Count, math.MaxInt)
}

// choose returns the group to take a server from: a control plane's first, then one in the
// domain with the fewest in the batch, then the one whose server is listed first.
// next has each group's candidate, as a place in its line. The result is an index, or -1.
func (b *batch) choose(groups []group, next []int) int {
	rank := func(g group) int {
		if g.ControlPlane {
			return -1
		}
		return b.taken[place{everywhere, g.Domain}]
	}
	best := -1
	for i, g := range groups {
		if next[i] == len(g.Waiting) || !b.admits(g.Member) {
			continue
		}
		if best < 0 || cmp.Or(rank(g)-rank(groups[best]), g.Waiting[next[i]]-groups[best].Waiting[next[best]]) < 0 {
			best = i
		}
	}
	return best
}

func (b *batch) admits(m Member) bool {
	switch {
	case b.taken[place{everywhere, everywhere}] >= min(b.room, sizeAllowedBy(m)):
		return false
	case m.ControlPlane:
		return true
	case m.Limit.Count > 0 && !b.fits(everywhere, m.Domain, m.Limit.Count):
		return false
	}
	// A percentage is of each pool, or a small pool beside a large one would go down whole.
	return m.Limit.Percent == 0 || b.fits(m.Pool, m.Domain, max(1, b.changing[place{m.Pool, everywhere}]*m.Limit.Percent/100))
}

// fits reports whether a pool's part of the batch has room, and the domain has not had its
// share of it. A size that takes in everyone leaves nothing to spread.
func (b *batch) fits(pool, domain string, size int) bool {
	domains := max(1, b.domains[pool])
	spread := size >= b.changing[place{pool, everywhere}] || b.taken[place{pool, domain}] < (size+domains-1)/domains
	return spread && b.taken[place{pool, everywhere}] < size
}
