package rollout

import (
	"cmp"
	"math"
)

// wildcard stands for all pools or all failure domains in a bucket. It is not a valid name of either.
const wildcard = "*"

// bucket is a set of servers that is counted: those of one pool or all pools, in one failure domain or all domains.
type bucket struct{ pool, domain string }

// bucketsOf returns the buckets that count a member.
func bucketsOf(member Member) [4]bucket {
	return [4]bucket{
		{wildcard, wildcard},
		{wildcard, member.Domain},
		{member.Pool, wildcard},
		{member.Pool, member.Domain},
	}
}

// batch keeps the counts that decide whether one more server fits into the current batch.
type batch struct {
	// changing counts the servers that have changes in this run. Control planes are left out, since they go alone.
	changing map[bucket]int
	// domains counts, by pool, the failure domains that have such servers.
	domains map[string]int
	// size counts the servers in the batch.
	size map[bucket]int
	// maxSize is the strictest limit among the servers in the batch.
	maxSize int
}

func newBatch(groups []group) *batch {
	b := &batch{
		changing: map[bucket]int{},
		domains:  map[string]int{},
		size:     map[bucket]int{},
		maxSize:  math.MaxInt,
	}
	for _, g := range groups {
		if !g.ControlPlane && g.Changing > 0 {
			b.countChanging(g.Member, g.Changing)
		}
		if g.InBatch > 0 {
			b.add(g.Member, g.InBatch)
		}
	}
	return b
}

func (b *batch) countChanging(member Member, count int) {
	for _, key := range bucketsOf(member) {
		isNewDomain := key.domain != wildcard && b.changing[key] == 0
		if isNewDomain {
			b.domains[key.pool]++
		}
		b.changing[key] += count
	}
}

// add puts count servers of one group into the batch.
func (b *batch) add(member Member, count int) {
	for _, key := range bucketsOf(member) {
		b.size[key] += count
	}
	b.maxSize = min(b.maxSize, maxBatchSize(member))
}

// maxBatchSize returns the size of the largest batch that the member may be in.
func maxBatchSize(member Member) int {
	if member.ControlPlane {
		return 1
	}
	return cmp.Or(member.Limit.Count, math.MaxInt)
}

// chooseGroup returns the index of the group to take the next server from, or -1 if no group's candidate fits.
// candidates holds each group's candidate, as a position in its queue.
//
// A control plane goes first. Next is a server in the failure domain with the fewest servers in the batch, and among
// those the one that the spec lists first.
func (b *batch) chooseGroup(groups []group, candidates []int) int {
	best, bestRank, bestServer := -1, 0, 0
	for i, g := range groups {
		if candidates[i] == len(g.Waiting) || !b.admits(g.Member) {
			continue
		}

		rank := b.rank(g.Member)
		server := g.Waiting[candidates[i]]
		isBetter := rank < bestRank || (rank == bestRank && server < bestServer)
		if best < 0 || isBetter {
			best, bestRank, bestServer = i, rank, server
		}
	}
	return best
}

// rank orders the candidates for the batch. The lowest goes first.
func (b *batch) rank(member Member) int {
	if member.ControlPlane {
		return -1
	}
	return b.size[bucket{wildcard, member.Domain}]
}

// admits reports whether the batch has room for one more server like the member.
func (b *batch) admits(member Member) bool {
	if b.size[bucket{wildcard, wildcard}] >= min(b.maxSize, maxBatchSize(member)) {
		return false
	}
	if member.ControlPlane {
		return true
	}

	limit := member.Limit
	if limit.Count > 0 && !b.hasRoom(wildcard, member.Domain, limit.Count) {
		return false
	}
	if limit.Percent == 0 {
		return true
	}

	// A percentage applies to each pool separately. Otherwise a small pool beside a large one could go down whole.
	poolLimit := max(1, b.changing[bucket{member.Pool, wildcard}]*limit.Percent/100)
	return b.hasRoom(member.Pool, member.Domain, poolLimit)
}

// hasRoom reports whether the pool has fewer than limit servers in the batch, and the failure domain has not used up
// its even share of that limit.
func (b *batch) hasRoom(pool, domain string, limit int) bool {
	if b.size[bucket{pool, wildcard}] >= limit {
		return false
	}
	// A limit that takes in every server leaves nothing to spread.
	if limit >= b.changing[bucket{pool, wildcard}] {
		return true
	}

	domains := max(1, b.domains[pool])
	share := (limit + domains - 1) / domains // Rounded up.
	return b.size[bucket{pool, domain}] < share
}
