package starter

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// selection is --server, --pool and --exclude.
type selection struct {
	cluster.Filter
	pools []string
}

func (a *app) addSelectionFlags(command *cobra.Command, chosen *selection) {
	a.addFilterFlags(command, &chosen.Filter)
	command.Flags().StringSliceVar(&chosen.pools, "pool", nil, "only the servers of the pool with this `name`; can be repeated")
}

// among turns pools into their servers. A name that matches nothing is an error.
func (s selection) among(hosts []desired.Host) (cluster.Filter, dag.Set, error) {
	filter := cluster.Filter{Servers: slices.Clone(s.Servers), Exclude: s.Exclude}
	var names, pools []string
	for _, host := range hosts {
		names = append(names, host.Name)
		if slices.Contains(s.pools, host.Pool) && host.Pool != "" {
			filter.Servers = append(filter.Servers, host.Name)
		}
		if host.Pool != "" && !slices.Contains(pools, host.Pool) {
			pools = append(pools, host.Pool)
		}
	}
	for _, pool := range s.pools {
		if !slices.Contains(pools, pool) {
			return filter, nil, usagef("there is no pool %q with servers%s", pool, text.Suggest(pool, pools))
		}
	}
	selected, err := filter.Select(names)
	if err != nil {
		return filter, nil, usageError{err}
	}
	return filter, selected, nil
}

// resolve also takes the names of servers that are not in the plan.
func (s selection) resolve(p *desired.Cluster, others ...string) (cluster.Filter, dag.Set, error) {
	hosts := make([]desired.Host, len(p.Servers))
	for i, server := range p.Servers {
		hosts[i] = server.Host
	}
	for _, name := range others {
		hosts = append(hosts, desired.Host{Name: name})
	}
	return s.among(hosts)
}

// strangers returns the names that the plan does not have. Only the state can tell a server that has left the spec from a slip.
func (s selection) strangers(p *desired.Cluster) []string {
	names := p.ServerNames()
	return slices.DeleteFunc(slices.Concat(s.Servers, s.Exclude), func(name string) bool { return slices.Contains(names, name) })
}

// checkNames refuses a filter that names a server of neither the spec nor the state.
func (t *target) checkNames(wanted application) error {
	state := t.state.UnlessDestroyed()
	roster, _, err := state.NextRoster(&wanted.Desired)
	if err != nil {
		return err
	}
	if _, err := wanted.request.Select(cluster.Names(roster)); err != nil {
		return usageError{err}
	}
	return nil
}

// selectServers returns the states of the roster's selected servers.
func (t *target) selectServers(ctx context.Context, chosen selection) ([]protocol.ServerState, error) {
	if len(chosen.pools) == 0 {
		return t.servers(ctx, chosen.Filter)
	}
	servers, err := t.servers(ctx, cluster.Filter{})
	if err != nil {
		return nil, err
	}
	hosts := make([]desired.Host, len(servers))
	for i, server := range servers {
		hosts[i] = desired.Host{Name: server.Name, Pool: server.Host.Pool}
	}
	_, selected, err := chosen.among(hosts)
	return dag.Pick(selected, servers), err
}

// statesOf returns a state for each of a plan's servers, under its old name if it has yet to be renamed.
func (t *target) statesOf(ctx context.Context, p *desired.Cluster) ([]protocol.ServerState, error) {
	names := p.ServerNames()
	_, renames, _ := t.state.NextRoster(p) // Whatever is wrong with it, the run says.
	for _, rename := range renames {
		names[slices.Index(names, rename.To)] = rename.From
	}
	return entity.Servers(ctx, t.session, t.state.Cluster, names)
}

func (t *target) ledgersOf(ctx context.Context, p *desired.Cluster) ([]ledger.Ledger, error) {
	states, err := t.statesOf(ctx, p)
	ledgers := make([]ledger.Ledger, len(states))
	for i, state := range states {
		ledgers[i] = state.Ledger
	}
	return ledgers, err
}
