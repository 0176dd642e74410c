package starter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (a *app) syncCommand() *cobra.Command {
	var request protocol.SyncRequest
	var exitCode bool
	command := &cobra.Command{
		Use:     "sync",
		GroupID: "look",
		Short:   "Look for drift from what was applied, and bring the ledger up to date",
		Long: `Ask Hetzner about the servers, log in to each, and probe their tasks; then compare the cloud's
resources and the nodes' labels with the last apply's spec.

A completed task that does not probe ready becomes unknown, and an unknown one that does becomes
completed. Nothing else is changed, except what sync.repair lists.`,
		Example: "  slipway sync --exit-code\n  slipway sync --confirm\n  slipway sync pause",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.onCluster(command.Context(), func(t *target) error { return t.sync(command.Context(), request, exitCode) })
		},
	}
	a.addClusterFlag(command)
	flags := command.Flags()
	flags.BoolVar(&request.SkipSSH, "skip-ssh", false, "log in nowhere, and so run no probe.sh on a host")
	flags.BoolVar(&request.Confirm, "confirm", false, "also complete the failed and pending tasks that probe ready")
	flags.BoolVar(&request.NoRepair, "no-repair", false, "report what sync.repair lists, and leave it as it is")
	flags.BoolVar(&exitCode, "exit-code", false, "exit with 3 if there is drift")
	command.AddCommand(a.scheduleCommand("pause", "Stop the scheduled syncs", true), a.scheduleCommand("resume", "Go on with the scheduled syncs", false))
	return command
}

func (t *target) sync(ctx context.Context, request protocol.SyncRequest, exitCode bool) error {
	if t.state.Desired == "" || t.state.Destroyed {
		return fmt.Errorf("cluster %s has not been applied, so there is nothing to compare it with; run slipway apply or, for servers that are running already, slipway state adopt", t.state.Cluster)
	}
	if err := t.prepareSync(ctx, &request); err != nil {
		return err
	}
	report, err := t.runSync(ctx, request)
	if err != nil {
		return err
	}
	servers, err := t.servers(ctx, cluster.Filter{})
	if err != nil {
		return err
	}
	switch err := t.print(render.SyncResult{Cluster: t.state.Cluster, SyncReport: report, Servers: render.NewStatus(t.state, servers).Servers}); {
	case err != nil:
		return err
	case len(report.Errors) > 0:
		return toldError{}
	case exitCode && report.Totals.Drift > 0:
		return toldError{status: exitChanges}
	}
	return nil
}

func (t *target) prepareSync(ctx context.Context, request *protocol.SyncRequest) (err error) {
	if err := t.session.EnsureSearchAttributes(ctx); err != nil {
		return err
	}
	request.Cluster = t.state.Cluster
	if t.settings.HetznerToken != "" {
		recipient, err := t.session.Recipient(ctx)
		if err == nil {
			request.Cloud.Endpoint = t.settings.HetznerEndpoint
			request.Cloud.Token, err = recipient.Seal([]byte(t.settings.HetznerToken))
		}
		if err != nil {
			return err
		}
	}
	// A repair would have the publisher finish what an interrupted run has asked of it.
	request.NoRepair = request.NoRepair || t.active != nil
	if request.NoRepair {
		return nil
	}
	return t.session.DriveUpkeep(ctx, request.Cluster)
}

// runSync ends the workflow if it is interrupted, so that no later command finds it half done.
func (t *target) runSync(ctx context.Context, request protocol.SyncRequest) (report cluster.SyncReport, err error) {
	run, err := t.session.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: protocol.SyncID(request.Cluster) + "/" + uuid.NewString(), TaskQueue: protocol.MainQueue,
		WorkflowExecutionTimeout: protocol.SyncTimeout, StaticSummary: text.Line("sync of "+request.Cluster+" by "+whoAsks(), 200),
	}, protocol.SyncWorkflow, request)
	if err != nil {
		return report, err
	}
	waiting, stop := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() { t.tellWaits(waiting, run.GetID()) })
	err = run.Get(ctx, &report)
	stop()
	telling.Wait()
	if err == nil {
		return report, nil
	}
	if ctx.Err() != nil {
		ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = t.session.TerminateWorkflow(ending, run.GetID(), "", "interrupted") // Its timeout ends it otherwise.
		return report, ctx.Err()
	}
	report = failure.DetailOf[cluster.SyncReport](err)
	if len(report.Errors) > 0 {
		return report, nil
	}
	return report, errors.New(failure.Message(err))
}
