package spec

import (
	"slices"

	"github.com/slipway/slipway/internal/base/document"
)

// holdsHosts reports whether a pool makes no servers of its own, and is one that existing hosts join.
func (l *loader) holdsHosts(entry *document.Entry[pool]) bool {
	p := &entry.V
	if p.Type.IsSet() || l.file.Classes.ByKey()[p.Class.V].V.Type.IsSet() {
		return false
	}
	if p.Count.IsSet() {
		return p.Count.Valid && p.Count.V == 0
	}
	return slices.ContainsFunc(l.file.Servers, func(s document.Entry[server]) bool { return s.V.Pool.V == entry.Key }) ||
		slices.ContainsFunc(l.file.Enrollment.V.Rules, func(r document.Entry[ruleSection]) bool { return r.V.Pool.V == entry.Key })
}

// join puts an existing host, or a template, in the pool that it names.
func (l *loader) join(m *member, name optional[string]) {
	if !name.Valid {
		return
	}
	found := l.hostPools[name.V]
	switch {
	case found != nil:
		m.poolName, m.pool, m.joined = name.V, found, true
	case slices.Contains(l.file.Pools.Keys(), name.V):
		l.problems.Add(name.At(), "pool %s makes its own servers; for a pool that hosts join, leave out count and type", name.V)
	default:
		l.problems.Add(name.At(), "unknown pool %q%s", name.V, hintOr(name.V, l.file.Pools.Keys(), "define it under pools"))
	}
}

func (l *loader) checkHostPools(members []member) {
	sizes := map[string]int{}
	for _, m := range members {
		if !m.joined || m.prefix != "" {
			continue
		}
		if !m.own.Address.IsSet() && !m.own.MachineID.IsSet() {
			l.problems.Add(m.own.Pool.At(), "only an existing host can join a pool; give %s an address or a machine_id", m.name)
		}
		sizes[m.poolName]++
		if m.pool.Max.Valid && sizes[m.poolName] == m.pool.Max.V+1 {
			l.problems.Add(m.own.Pool.At(), "%s takes pool %s over its max of %d; raise that", m.name, m.poolName, m.pool.Max.V)
		}
	}
	for _, p := range l.hostPools {
		if p.Min.Valid && p.Max.Valid && p.Min.V > p.Max.V {
			l.problems.Add(p.Min.At(), "min %d is above max %d; change one of them", p.Min.V, p.Max.V)
		}
	}
}
