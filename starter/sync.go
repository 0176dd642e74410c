package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/maintenance"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/protocol"
)

func newSyncCommand(a *app) *cobra.Command {
	var request protocol.SyncRequest
	var exitCode bool
	command := &cobra.Command{
		Use:   "sync",
		Short: "Look for drift from what was applied, and bring the ledger up to date",
		Long: `Ask Hetzner about the servers, log in to each, and probe their tasks; then compare the cloud's
resources and the nodes' labels with the last apply's spec.

A completed task whose probe fails becomes unknown, and an unknown one whose probe passes becomes
completed. Nothing else is changed, except what sync.repair lists.`,
		Example: `  slipway sync --exit-code
  slipway sync --confirm
  slipway sync pause`,
		Args: cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			return maintenance.Sync(ctx, c, request, exitCode)
		}),
	}

	addClusterFlag(command, a)
	flags := command.Flags()
	flags.BoolVar(&request.SkipSSH, "skip-ssh", false, "do not log in to the hosts, and so run no probe.sh there")
	flags.BoolVar(&request.Confirm, "confirm", false, "also complete the failed and pending tasks whose probes pass")
	flags.BoolVar(&request.NoRepair, "no-repair", false, "report what sync.repair lists, and leave it as it is")
	flags.BoolVar(&exitCode, "exit-code", false, "exit with 3 if there is drift")

	command.AddCommand(
		newScheduleCommand(a, "pause", "Pause the scheduled syncs", maintenance.PauseSchedule),
		newScheduleCommand(a, "resume", "Resume the scheduled syncs", maintenance.ResumeSchedule),
	)
	return command
}

func newScheduleCommand(a *app, name, short string, act func(context.Context, *target.Cluster) error) *cobra.Command {
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error { return act(ctx, c) }),
	}
	addClusterFlag(command, a)
	return command
}
