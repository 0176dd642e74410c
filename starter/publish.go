package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/maintenance"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/protocol"
)

func newPublishCommand(a *app) *cobra.Command {
	var request protocol.PublishRequest
	var exitCode bool
	command := &cobra.Command{
		Use:   "publish",
		Short: "Probe the services, and reconcile their load balancers and DNS records",
		Long: `Probe the services, and reconcile their load balancers and DNS records. It publishes the
services as they were last applied; to change them, use slipway apply.`,
		Example: `  slipway publish --dry-run --exit-code
  slipway publish --forget old.example.com`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if request.DryRun && len(request.Forget) > 0 {
				return exit.Usagef("--forget has no dry run; slipway status lists what is waiting to be removed")
			}
			return nil
		},
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			return maintenance.Publish(ctx, c, a.connector.Specs, request, exitCode)
		}),
	}

	addClusterFlag(command, a)
	flags := command.Flags()
	flags.BoolVar(&request.DryRun, "dry-run", false, "only show what would change")
	flags.BoolVar(&exitCode, "exit-code", false, "exit with 3 if anything needed a change")
	flags.StringArrayVar(&request.Forget, "forget", nil,
		"stop trying to remove the old record or balancer with this `name`, and leave it where it is")
	return command
}
