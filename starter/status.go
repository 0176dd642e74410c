package starter

import (
	"bytes"
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/cli/page"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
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
	var html string
	command := a.lookingCommand("status", "Show each server and task as last seen", func(t *target, ctx context.Context, filter cluster.Filter) error {
		return t.status(ctx, filter, html)
	})
	command.Flags().StringVar(&html, "html", "", "also write a page with the DAG, a timeline and the gates to this `file`")
	return command
}

func (a *app) historyCommand() *cobra.Command {
	return a.lookingCommand("history", "List the cluster's runs or, with --server, a server's events", (*target).history)
}

func (t *target) status(ctx context.Context, filter cluster.Filter, html string) error {
	names, err := t.selectedNames(filter)
	if err != nil {
		return err
	}
	parts := protocol.StatusFilter{EventsAfter: math.MaxInt32, Brief: true, Terse: !t.json && html == ""}
	servers, unanswered, err := t.answeringServers(ctx, names, parts)
	if err != nil {
		return err
	}
	status, err := t.statusOf(ctx, servers, unanswered)
	if err == nil && html != "" {
		err = t.writePage(ctx, html, status, servers)
	}
	if err == nil {
		err = t.print(status)
	}
	if err == nil && t.active != nil && !t.session.Driven(t.state.Cluster) {
		t.say("Run %d is unfinished, and nothing is carrying it out. Pick it up with %s, or end it with slipway cancel.", t.active.Progress.Number, pickUp(t.active.Request))
	}
	if err == nil && t.state.Generation == 0 && t.active == nil {
		t.hint("slipway apply")
	}
	return err
}

// statusOf shows as much as it can: a workflow that keeps failing is part of the status, and no reason to give none.
func (t *target) statusOf(
	ctx context.Context, servers []protocol.ServerState, unanswered []entity.Failure,
) (status render.Status, err error) {
	tolerate := func(workflowID string, err error) error {
		if !entity.IsQueryFailure(err) {
			return err
		}
		unanswered = append(unanswered, entity.QueryFailure(workflowID, err))
		return nil
	}
	name := t.state.Cluster
	status = render.NewStatus(t.state, servers)
	if t.active != nil {
		status.WaitingFor = t.active.Progress.WaitingFor
	}
	if t.activeUnanswered {
		unanswered = append(unanswered, entity.Failure{WorkflowID: t.active.Progress.WorkflowID, LastMessage: "its query fails"})
	}
	t.addSync(ctx, &status)
	// The failures of an unfinished run's gates are looked for with the run's.
	status.Convergence, err = entity.LastConvergence(ctx, t.session, t.state)
	if err != nil && !entity.IsQueryFailure(err) {
		return status, err
	}
	status.Publication, err = t.publication(ctx)
	if err := tolerate(protocol.PublisherID(name), err); err != nil {
		return status, err
	}
	register, err := entity.Fleet(ctx, t.session, t.state)
	if err := tolerate(protocol.FleetID(name), err); err != nil {
		return status, err
	}
	status.AddMachines(register, t.state)
	status.Failing, err = t.findFailures(ctx, servers, unanswered)
	return status, err
}

// writePage keeps the file private, as it has the ends of logs in it.
func (t *target) writePage(ctx context.Context, path string, status render.Status, servers []protocol.ServerState) (err error) {
	var applied *desired.Cluster
	stored := t.state.UnlessDestroyed().Desired
	if stored != "" {
		applied, err = t.blobs.Desired(ctx, t.state.Cluster, stored)
		if err != nil {
			return err
		}
	}
	var content bytes.Buffer
	if err := page.New(status, applied, servers, time.Now()).Write(&content); err != nil {
		return err
	}
	return fileio.WritePrivate(path, content.Bytes())
}

func (t *target) history(ctx context.Context, filter cluster.Filter) (err error) {
	var servers []protocol.ServerState
	if !filter.SelectsAll() {
		servers, err = t.servers(ctx, filter)
		if err != nil {
			return err
		}
	}
	return t.print(render.NewHistory(t.state, servers))
}
