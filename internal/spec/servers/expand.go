package servers

import (
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// Expand lists the members of the pools, then the other servers, and last the enrollment templates. Each group is in
// the order of the spec. If image is set, the only member is the builder of that image.
func Expand(in *source.Input, image string) []*Member {
	if image != "" {
		return slices.DeleteFunc(imageBuilders(in), func(m *Member) bool { return m.Image != image })
	}

	e := expander{
		Input:     in,
		classes:   in.File.Classes.ByKey(),
		hostPools: map[string]*schema.Pool{},
	}
	if !e.addPools() || !e.addServers() {
		return nil
	}
	for _, m := range e.members {
		e.joinPool(m, m.Own.Pool)
	}
	e.checkHostPools()
	e.addTemplates()

	inherit(in, e.members)
	return e.members
}

// expander collects the members of a cluster.
type expander struct {
	*source.Input
	classes map[string]document.Entry[schema.Traits]
	// hostPools are the pools that create no servers, and that existing hosts join.
	hostPools map[string]*schema.Pool
	members   []*Member
}

// addServers adds the entries of the servers section. It returns false if there are too many to continue.
func (e *expander) addServers() bool {
	pools := e.File.Pools.ByKey()
	poolMembers := make(map[string]*Member, len(e.members))
	for _, m := range e.members {
		poolMembers[m.Name] = m
	}

	for i := range e.File.Servers {
		entry := &e.File.Servers[i]
		if overridden, ok := poolMembers[entry.Key]; ok {
			overridden.Own = &entry.V
			overridden.At = entry.At
			continue
		}

		// A name such as web-9 is reserved for pool web, unless it is that of an existing host which could join the pool.
		poolName, _ := splitMemberName(entry.Key)
		_, isNamedLikeMember := pools[poolName]
		couldJoin := e.hostPools[poolName] != nil && identifiesHost(&entry.V)
		if isNamedLikeMember && !couldJoin {
			e.Problems.Add(entry.At,
				"%s is not a member of pool %s, given its count and exclude; change those, or rename or remove this server",
				entry.Key, poolName)
			continue
		}

		if len(e.members) == desired.MaxServers {
			e.Problems.Add(entry.At, "%s takes the cluster over the limit of 5,000 servers; split the cluster", entry.Key)
			return false
		}
		m := newMember(entry.Key, entry.At)
		m.Own = &entry.V
		e.members = append(e.members, m)
	}
	return true
}

// identifiesHost reports whether an entry says which existing machine it means.
func identifiesHost(server *schema.Server) bool {
	return server.Address.IsSet() || server.MachineID.IsSet()
}
