package target

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/store/commands"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/internal/store/runs"
)

// Cluster is a connection to the cluster that a command is about. It is valid until the command's function returns.
type Cluster struct {
	// Cluster has the state and the active run.
	*runs.Cluster
	Console  *console.Console
	Session  *session.Session
	Settings settings.Settings
	Launcher runs.Launcher
	Commands commands.Client
}

// HasRunWorker reports whether any process would execute the cluster's run at this moment.
func (c *Cluster) HasRunWorker() bool { return c.Session.Workers.HasRunWorker(c.Name()) }

// AppliedDesired returns the desired state of the last apply, or nil if there is none or the cluster is destroyed.
func (c *Cluster) AppliedDesired(ctx context.Context) (*desired.Cluster, error) {
	applied := c.State.UnlessDestroyed().Desired
	if applied == "" {
		return nil, nil
	}
	return c.Blobs.Desired(ctx, c.Name(), applied)
}

// ServerNames returns the names of the roster's servers that pass the filter.
func (c *Cluster) ServerNames(filter cluster.Filter) ([]string, error) {
	names := cluster.Names(c.State.Roster)
	selected, err := filter.Select(names)
	if err != nil {
		return nil, exit.Usage(err)
	}
	return dag.Pick(selected, names), nil
}

// Servers returns the states of the roster's servers that pass the filter. It fails if any of them cannot be queried.
func (c *Cluster) Servers(ctx context.Context, filter cluster.Filter) ([]protocol.ServerState, error) {
	names, err := c.ServerNames(filter)
	if err != nil {
		return nil, err
	}
	servers, failures, err := c.QueryServers(ctx, names, protocol.StatusFilter{})
	if err != nil {
		return nil, err
	}
	if len(failures) > 0 {
		return nil, c.ExplainQueryFailure(ctx, failures[0])
	}
	return servers, nil
}

// Server is like Servers, for one server.
func (c *Cluster) Server(ctx context.Context, name string) (protocol.ServerState, error) {
	servers, err := c.Servers(ctx, cluster.Filter{Servers: []string{name}})
	if err != nil {
		return protocol.ServerState{}, err
	}
	return servers[0], nil
}

// ServersWithTask returns the states of the selected servers. If task is set, it returns only those whose ledgers have
// that task, each with only that task's entry and events.
func (c *Cluster) ServersWithTask(
	ctx context.Context, selection Selection, task string,
) ([]protocol.ServerState, error) {
	servers, err := c.selectedServers(ctx, selection)
	if err != nil || task == "" {
		return servers, err
	}
	return narrowToTask(servers, task)
}

// selectedServers is like Servers, for a selection that may name pools.
func (c *Cluster) selectedServers(ctx context.Context, selection Selection) ([]protocol.ServerState, error) {
	if len(selection.Pools) == 0 {
		return c.Servers(ctx, selection.Filter)
	}

	// The roster does not say which pool a server is in, so every server has to be queried.
	servers, err := c.Servers(ctx, cluster.Filter{})
	if err != nil {
		return nil, err
	}
	hosts := make([]desired.Host, len(servers))
	for i, server := range servers {
		hosts[i] = desired.Host{Name: server.Name, Pool: server.Host.Pool}
	}

	resolved, err := selection.resolveAmong(hosts)
	if err != nil {
		return nil, err
	}
	return dag.Pick(resolved.Indexes, servers), nil
}

// ServersOf returns a state for each server of a desired state, in order. A server that the next apply will rename is
// found under its old name.
func (c *Cluster) ServersOf(ctx context.Context, want *desired.Cluster) ([]protocol.ServerState, error) {
	names := want.ServerNames()
	_, renames, _ := c.State.NextRoster(want) // If the roster is invalid, the next apply reports that.
	for _, rename := range renames {
		names[slices.Index(names, rename.To)] = rename.From
	}
	return entity.Servers(ctx, c.Session, c.Name(), names)
}

// LedgersOf is like ServersOf, and returns only the ledgers.
func (c *Cluster) LedgersOf(ctx context.Context, want *desired.Cluster) ([]ledger.Ledger, error) {
	servers, err := c.ServersOf(ctx, want)
	if err != nil {
		return nil, err
	}
	ledgers := make([]ledger.Ledger, len(servers))
	for i, server := range servers {
		ledgers[i] = server.Ledger
	}
	return ledgers, nil
}

// TaskNames returns the names of the tasks in the servers' ledgers, sorted and without duplicates.
func TaskNames(servers []protocol.ServerState) []string {
	var names []string
	for _, server := range servers {
		for _, entry := range server.Entries {
			names = append(names, entry.Task)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// narrowToTask returns the servers whose ledgers have a task, each with only that task's entry and events.
// It is a usage error if there are none.
func narrowToTask(servers []protocol.ServerState, task string) ([]protocol.ServerState, error) {
	isOtherTask := func(event ledger.Event) bool { return !ledger.SameTask(event.Task, task) }
	var narrowed []protocol.ServerState
	for _, server := range servers {
		entry := server.Find(task)
		if entry == nil {
			continue
		}
		server.Entries = []ledger.Entry{*entry}
		server.Events = slices.DeleteFunc(server.Events, isOtherTask)
		narrowed = append(narrowed, server)
	}

	if len(narrowed) == 0 {
		suggestion := text.Suggest(task, TaskNames(servers))
		return nil, exit.Usagef("no selected server has a task %q in its ledger%s", task, suggestion)
	}
	return narrowed, nil
}
