package servers

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// addPools adds the members of the pools that create servers. It returns false if there are too many to continue.
func (e *expander) addPools() bool {
	for i := range e.File.Pools {
		entry := &e.File.Pools[i]
		if e.isHostPool(entry) {
			e.hostPools[entry.Key] = &entry.V
			continue
		}

		count := e.poolSize(entry)
		if len(e.members)+count > desired.MaxServers {
			e.Problems.Add(entry.At,
				"pool %s takes the cluster over the limit of 5,000 servers; lower its count, or split the cluster", entry.Key)
			return false
		}
		e.members = append(e.members, e.poolMembers(entry, count)...)
	}
	return true
}

// isHostPool reports whether a pool creates no servers of its own, and is for existing hosts to join.
func (e *expander) isHostPool(entry *document.Entry[schema.Pool]) bool {
	pool := &entry.V
	if pool.Type.IsSet() || e.classes[pool.Class.V].V.Type.IsSet() {
		return false
	}
	if pool.Count.IsSet() {
		return pool.Count.Valid && pool.Count.V == 0
	}

	// Without a count, the pool must be named somewhere. Otherwise the count has been forgotten.
	serverJoins := func(server document.Entry[schema.Server]) bool { return server.V.Pool.V == entry.Key }
	ruleJoins := func(rule document.Entry[schema.EnrollmentRule]) bool { return rule.V.Pool.V == entry.Key }
	return slices.ContainsFunc(e.File.Servers, serverJoins) || slices.ContainsFunc(e.File.Enrollment.V.Rules, ruleJoins)
}

// poolSize returns the pool's count. It returns 1 if there is no valid count, so that one member is still checked.
func (e *expander) poolSize(entry *document.Entry[schema.Pool]) int {
	pool := &entry.V
	count := pool.Count.Over(pool.Min)
	if !count.IsSet() {
		e.Problems.Add(entry.At, "pool %s has no count; add one", entry.Key)
		return 1
	}

	hasValidBounds := e.checkBounds(pool)
	if hasValidBounds && count.Valid {
		if count.V < pool.Min.Or(0) {
			e.Problems.Add(count.At(), "count %d is below the pool's min of %d; change one of them", count.V, pool.Min.V)
		} else if count.V > pool.Max.Or(count.V) {
			e.Problems.Add(count.At(), "count %d is above the pool's max of %d; change one of them", count.V, pool.Max.V)
		}
	}
	return count.Or(1)
}

func (e *expander) checkBounds(pool *schema.Pool) bool {
	if pool.Min.Valid && pool.Max.Valid && pool.Min.V > pool.Max.V {
		e.Problems.Add(pool.Min.At(), "min %d is above max %d; change one of them", pool.Min.V, pool.Max.V)
		return false
	}
	return true
}

// poolMembers numbers count members from 1 upwards, and skips the excluded numbers.
func (e *expander) poolMembers(entry *document.Entry[schema.Pool], count int) []*Member {
	excluded := map[int]bool{}
	for _, name := range entry.V.Exclude {
		poolName, number := splitMemberName(name.V)
		if poolName != entry.Key {
			e.Problems.Add(name.At(), "%q cannot be a member of this pool; write a name like %s-2", name.V, entry.Key)
		}
		excluded[number] = true
	}

	var members []*Member
	for number := 1; len(members) < count; number++ {
		if excluded[number] {
			continue
		}
		m := newMember(memberName(entry.Key, number), entry.At)
		m.pool = &entry.V
		m.poolName = entry.Key
		m.number = number
		members = append(members, m)
	}

	if count > 0 && len(members[count-1].Name) > schema.MaxNameLength {
		e.Problems.Add(entry.At, "the names of this pool's members would be over 63 characters; shorten the pool's name")
	}
	return members
}

func memberName(pool string, number int) string { return pool + "-" + strconv.Itoa(number) }

// splitMemberName is the inverse of memberName. The pool is empty if name does not have the form POOL-NUMBER.
func splitMemberName(name string) (pool string, number int) {
	hyphen := strings.LastIndex(name, "-")
	if hyphen < 0 {
		return "", 0
	}
	pool = name[:hyphen]
	number, err := strconv.Atoi(name[hyphen+1:])
	if err != nil || number < 1 || memberName(pool, number) != name {
		return "", 0
	}
	return pool, number
}

// joinPool puts an existing host or a template into the pool that it names, if any.
func (e *expander) joinPool(m *Member, name document.Value[string]) {
	switch {
	case !name.Valid:
	case e.hostPools[name.V] != nil:
		m.pool = e.hostPools[name.V]
		m.poolName = name.V
		m.joinedPool = true
	case e.File.Pools.Has(name.V):
		e.Problems.Add(name.At(), "pool %s makes its own servers; for a pool that hosts join, leave out count and type",
			name.V)
	default:
		hint := text.SuggestOr(name.V, e.File.Pools.Keys(), "define it under pools")
		e.Problems.Add(name.At(), "unknown pool %q%s", name.V, hint)
	}
}

// checkHostPools checks the servers that have joined a pool. Templates do not count, so it comes before addTemplates.
func (e *expander) checkHostPools() {
	sizes := map[string]int{}
	for _, m := range e.members {
		if !m.joinedPool {
			continue
		}
		if !identifiesHost(m.Own) {
			e.Problems.Add(m.Own.Pool.At(), "only an existing host can join a pool; give %s an address or a machine_id",
				m.Name)
		}
		sizes[m.poolName]++
		isFirstOverMax := m.pool.Max.Valid && sizes[m.poolName] == m.pool.Max.V+1
		if isFirstOverMax {
			e.Problems.Add(m.Own.Pool.At(), "%s takes pool %s over its max of %d; raise that",
				m.Name, m.poolName, m.pool.Max.V)
		}
	}

	for _, pool := range e.hostPools {
		e.checkBounds(pool)
	}
}
