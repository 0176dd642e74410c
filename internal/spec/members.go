package spec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
)

// member is one server with the sections that describe it.
type member struct {
	name     string
	at       document.Position
	poolName string
	// image is set for the temporary server that an image is built on.
	image string
	// number is the member's place in its pool.
	number int
	// joined is true for an existing host in a pool. prefix is set for a template, and starts the names of its machines.
	joined bool
	prefix string
	pool   *pool
	own    *server
	// layers run from class to server. Complete is false if one of them could not be found.
	layers   []*traits
	complete bool
}

// members lists pool members, then the other servers, each in written order.
func (l *loader) members() []member {
	if l.options.Image != "" {
		return l.builder()
	}
	var members []member
	total := 0
	for i := range l.file.Pools {
		entry := &l.file.Pools[i]
		if l.holdsHosts(entry) {
			l.hostPools[entry.Key] = &entry.V
			continue
		}
		count := l.poolSize(entry)
		total += count
		if total > maxServers {
			l.problems.Add(entry.At, "pool %s takes the cluster over the limit of 5,000 servers; lower its count, or split the cluster", entry.Key)
			return nil
		}
		members = append(members, l.poolMembers(entry, count)...)
	}
	index := make(map[string]int, len(members))
	for i, member := range members {
		index[member.name] = i
	}
	pools := l.file.Pools.ByKey()
	for i := range l.file.Servers {
		entry := &l.file.Servers[i]
		poolName, _ := splitMemberName(entry.Key)
		if at, overrides := index[entry.Key]; overrides {
			members[at].own, members[at].at = &entry.V, entry.At
		} else if _, claimed := pools[poolName]; claimed && (l.hostPools[poolName] == nil || !entry.V.Address.IsSet() && !entry.V.MachineID.IsSet()) {
			l.problems.Add(entry.At, "%s is not a member of pool %s, given its count and exclude; change those, or rename or remove this server", entry.Key, poolName)
		} else if members = append(members, member{name: entry.Key, at: entry.At, pool: &pool{}, own: &entry.V}); len(members) > maxServers {
			l.problems.Add(entry.At, "%s takes the cluster over the limit of 5,000 servers; split the cluster", entry.Key)
			return nil
		}
	}
	for i := range members {
		l.join(&members[i], members[i].own.Pool)
	}
	members = append(members, l.templates()...)
	l.checkHostPools(members)
	l.addLayers(members)
	return members
}

func (l *loader) poolSize(entry *document.Entry[pool]) int {
	p := &entry.V
	count := p.Count.Over(p.Min)
	switch {
	case !count.IsSet():
		l.problems.Add(entry.At, "pool %s has no count; add one", entry.Key)
	case p.Min.Valid && p.Max.Valid && p.Min.V > p.Max.V:
		l.problems.Add(p.Min.At(), "min %d is above max %d; change one of them", p.Min.V, p.Max.V)
	case count.Valid && count.V < p.Min.Or(0):
		l.problems.Add(count.At(), "count %d is below the pool's min of %d; change one of them", count.V, p.Min.V)
	case count.Valid && count.V > p.Max.Or(count.V):
		l.problems.Add(count.At(), "count %d is above the pool's max of %d; change one of them", count.V, p.Max.V)
	}
	return count.Or(1)
}

func (l *loader) poolMembers(entry *document.Entry[pool], count int) []member {
	excluded := map[int]bool{}
	for _, name := range entry.V.Exclude {
		poolName, number := splitMemberName(name.V)
		if poolName != entry.Key {
			l.problems.Add(name.At(), "%q cannot be a member of this pool; write a name like %s-2", name.V, entry.Key)
		}
		excluded[number] = true
	}
	var members []member
	for number := 1; len(members) < count; number++ {
		if !excluded[number] {
			members = append(members, member{
				name: memberName(entry.Key, number), at: entry.At, poolName: entry.Key, number: number, pool: &entry.V, own: &server{},
			})
		}
	}
	if count > 0 && len(members[count-1].name) > 63 {
		l.problems.Add(entry.At, "the names of this pool's members would be over 63 characters; shorten the pool's name")
	}
	return members
}

func memberName(pool string, number int) string { return pool + "-" + strconv.Itoa(number) }

// splitMemberName returns an empty pool if name is not of the form POOL-NUMBER.
func splitMemberName(name string) (pool string, number int) {
	hyphen := strings.LastIndex(name, "-")
	number, err := strconv.Atoi(name[hyphen+1:])
	if hyphen < 0 || err != nil || number < 1 || memberName(name[:hyphen], number) != name {
		return "", 0
	}
	return name[:hyphen], number
}

func (l *loader) addLayers(members []member) {
	classes := map[string]*traits{}
	for i := range l.file.Classes {
		classes[l.file.Classes[i].Key] = &l.file.Classes[i].V
	}
	check := func(class optional[string]) {
		if class.Valid && classes[class.V] == nil {
			l.problems.Add(class.At(), "unknown class %q%s", class.V, hintOr(class.V, l.file.Classes.Keys(), "define it under classes"))
		}
	}
	for _, pool := range l.file.Pools {
		check(pool.V.Class)
	}
	for i := range members {
		m := &members[i]
		check(m.own.Class)
		class := m.own.Class.Over(m.pool.Class)
		m.complete = !class.IsSet() || classes[class.V] != nil
		m.layers = slices.DeleteFunc([]*traits{classes[class.V], &m.pool.traits, &m.own.traits}, func(t *traits) bool { return t == nil })
	}
}

// hintOr suggests a near name, or else gives the cure.
func hintOr(typed string, candidates []string, cure string) string {
	_, near := text.Nearest(typed, candidates)
	if near {
		return text.Suggest(typed, candidates)
	}
	return "; " + cure
}
