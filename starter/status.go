package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/render"
)

// lookingCommand is a command that reads the state of a cluster or some of its servers.
func (a *app) lookingCommand(name, short string, look func(*target, context.Context, cluster.Filter) error) *cobra.Command {
	var filter cluster.Filter
	command := &cobra.Command{
		Use: name, GroupID: "look", Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.onCluster(command.Context(), func(t *target) error { return look(t, command.Context(), filter) })
		},
	}
	a.addClusterFlag(command)
	a.addFilterFlags(command, &filter)
	return command
}

func (a *app) statusCommand() *cobra.Command {
	return a.lookingCommand("status", "Show each server and task as last seen", (*target).status)
}

func (a *app) historyCommand() *cobra.Command {
	return a.lookingCommand("history", "List the cluster's runs or, with --server, a server's events", (*target).history)
}

func (t *target) status(ctx context.Context, filter cluster.Filter) error {
	servers, err := t.servers(ctx, filter)
	if err == nil {
		status := render.NewStatus(t.state, servers)
		if t.active != nil {
			status.WaitingFor = t.active.Progress.WaitingFor
		}
		t.addSync(ctx, &status)
		if status.Convergence, err = entity.LastConvergence(ctx, t.session, t.state); err == nil {
			status.Publication, err = t.publication(ctx)
		}
		if err == nil {
			err = t.print(status)
		}
	}
	if err == nil && t.active != nil && !t.session.Driven() {
		t.say("Run %d is unfinished, and nothing is carrying it out. Pick it up with %s, or end it with slipway cancel.",
			t.active.Progress.Number, pickUp(t.active.Request))
	}
	if err == nil && t.state.Generation == 0 && t.active == nil {
		t.hint("slipway apply")
	}
	return err
}

func (t *target) history(ctx context.Context, filter cluster.Filter) (err error) {
	var servers []protocol.ServerState
	if !filter.IsZero() {
		if servers, err = t.servers(ctx, filter); err != nil {
			return err
		}
	}
	return t.print(render.NewHistory(t.state, servers))
}
