package starter

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/runner"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
)

func newStateAdoptCommand(a *app) *cobra.Command {
	var options prepare.Options
	command := &cobra.Command{
		Use:   "adopt SERVER[=NAME]...",
		Short: "Manage Hetzner servers that Slipway did not create",
		Long: `Manage Hetzner servers that Slipway did not create, as servers of the spec. NAME is a server's current
name or ID at Hetzner. It must accept the spec's SSH key. It is renamed and labelled, and nothing is run on it.

An existing host is only logged in to, so that slipway sync --confirm can probe it before any apply.`,
		Example:           "  slipway state adopt db=old-database web-1=4711",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeServers(a),
		RunE: func(command *cobra.Command, args []string) error {
			options.Plan.Adopt = map[string]string{}
			for _, arg := range args {
				server, hetznerName, _ := strings.Cut(arg, "=")
				if _, isRepeated := options.Plan.Adopt[server]; isRepeated {
					return exit.Usagef("%s is named twice; one server of the spec is one machine", server)
				}
				options.Plan.Adopt[server] = hetznerName
				options.Selection.Servers = append(options.Selection.Servers, server)
			}
			return adoptOrRecover(command.Context(), a, cluster.Adopt, options, "Adopt them?")
		},
	}
	addIPFlag(command, &options.Spec)
	addConflictFlags(command, a)
	return command
}

func newStateRecoverCommand(a *app) *cobra.Command {
	var options prepare.Options
	command := &cobra.Command{
		Use:   "recover",
		Short: "Rebuild the cluster's state from labels and on-host markers",
		Long: `Rebuild the cluster's state from its labels at Hetzner and the markers on its hosts, after Temporal's
database is lost. Nothing is run, created or deleted. From then on, no older state can change the Hetzner project.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return adoptOrRecover(command.Context(), a, cluster.Recover, options, "Recover the state?")
		},
	}
	addIPFlag(command, &options.Spec)
	addConflictFlags(command, a)
	command.Flags().StringVar(&options.Plan.RecoverUID, "uid", "",
		"the cluster's `UID`, if the project holds several of one name")
	return command
}

// adoptOrRecover runs an operation that needs all that an apply needs, and only records what exists.
func adoptOrRecover(
	ctx context.Context, a *app, operation cluster.Operation, options prepare.Options, question string,
) error {
	return prepare.WithApply(ctx, a.connector, options, func(c *target.Cluster, request prepare.Request) error {
		// Unlike an apply, these take no server that has left the spec.
		if _, err := options.Selection.Resolve(&request.Bundle.Desired); err != nil {
			return err
		}
		request.Operation = operation
		return a.runner(c).PlanAndRun(ctx, request, runner.Approval{Question: question})
	})
}
