package target

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Selection is --server, --exclude and --pool. The zero value selects every server.
type Selection struct {
	cluster.Filter
	Pools []string
}

// Resolved is a Selection applied to a list of servers.
type Resolved struct {
	// Filter names the servers of the selected pools one by one, since a run knows nothing of pools.
	Filter cluster.Filter
	// Indexes has the positions of the selected servers in the list.
	Indexes dag.Set
}

// Resolve applies the selection to the servers of a desired state. A name that matches nothing is a usage error.
func (s Selection) Resolve(want *desired.Cluster) (Resolved, error) {
	return s.resolveAmong(hostsOf(want))
}

// ResolveAllowingUnknown is like Resolve, but accepts the names of servers that the desired state does not have. Only
// the cluster's state can tell a server that has left the spec from a typo, so the caller must check them against that.
func (s Selection) ResolveAllowingUnknown(want *desired.Cluster) (Resolved, error) {
	hosts := hostsOf(want)
	known := want.ServerNames()
	for _, name := range slices.Concat(s.Servers, s.Exclude) {
		if !slices.Contains(known, name) {
			hosts = append(hosts, desired.Host{Name: name})
		}
	}
	return s.resolveAmong(hosts)
}

func (s Selection) resolveAmong(hosts []desired.Host) (Resolved, error) {
	filter := cluster.Filter{Servers: slices.Clone(s.Servers), Exclude: s.Exclude}
	var names, pools []string
	for _, host := range hosts {
		names = append(names, host.Name)
		if host.Pool == "" {
			continue
		}
		if slices.Contains(s.Pools, host.Pool) {
			filter.Servers = append(filter.Servers, host.Name)
		}
		if !slices.Contains(pools, host.Pool) {
			pools = append(pools, host.Pool)
		}
	}

	// An unknown pool adds no name to the filter, which would then select every server.
	for _, pool := range s.Pools {
		if !slices.Contains(pools, pool) {
			return Resolved{}, exit.Usagef("there is no pool %q with servers%s", pool, text.Suggest(pool, pools))
		}
	}

	indexes, err := filter.Select(names)
	if err != nil {
		return Resolved{}, exit.Usage(err)
	}
	return Resolved{Filter: filter, Indexes: indexes}, nil
}

func hostsOf(want *desired.Cluster) []desired.Host {
	hosts := make([]desired.Host, len(want.Servers))
	for i, server := range want.Servers {
		hosts[i] = server.Host
	}
	return hosts
}

// CheckFilter returns a usage error if a filter names a server that is not in the roster.
func CheckFilter(filter cluster.Filter, roster []cluster.Member) error {
	if _, err := filter.Select(cluster.Names(roster)); err != nil {
		return exit.Usage(err)
	}
	return nil
}

// FindServer returns the index of a server in a desired state, or a usage error that suggests a similar name.
func FindServer(want *desired.Cluster, name string) (int, error) {
	names := want.ServerNames()
	index := slices.Index(names, name)
	if index < 0 {
		return 0, exit.Usagef("there is no server %q%s", name, text.Suggest(name, names))
	}
	return index, nil
}
