package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/target"
)

func newConvergeCommand(a *app) *cobra.Command {
	var options prepare.ConvergeOptions
	command := &cobra.Command{
		Use:   "converge",
		Short: "Label the Kubernetes nodes, and wait until the cluster is ready",
		Long: `Label the Kubernetes nodes, wait for the spec's gates, and heal what blocks them, as the end
of an apply does. It touches no server, and a spec with only a name is enough.

With --cluster in place of a spec, it uses the spec and the kubeconfig of the last apply.`,
		Example: `  slipway converge --dry-run
  slipway converge --kubeconfig ~/.kube/config --context shop --no-heal`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if a.connector.HasOnlyClusterName() {
				return convergeApplied(command.Context(), a, options)
			}
			return convergeSpec(command.Context(), a, options)
		},
	}

	addClusterFlag(command, a)
	addDetachFlag(command, a)
	addConflictFlags(command, a)
	flags := command.Flags()
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "use this `file` in place of kubernetes.kubeconfig")
	flags.StringVar(&options.Context, "context", "", "use the context with this `name` in place of kubernetes.context")
	flags.BoolVar(&options.DryRun, "dry-run", false,
		"check every gate once, say what would be labelled and healed, and change nothing")
	flags.BoolVar(&options.NoHeal, "no-heal", false, "wait for the gates, but heal nothing")
	return command
}

func convergeSpec(ctx context.Context, a *app, options prepare.ConvergeOptions) error {
	request, err := prepare.ForConverge(ctx, a.connector, options)
	if err != nil {
		return err
	}
	return a.connector.WithClusterOf(ctx, request.Bundle.Identity, func(c *target.Cluster) error {
		return a.runner(c).Run(ctx, request, nil)
	})
}

func convergeApplied(ctx context.Context, a *app, options prepare.ConvergeOptions) error {
	if options.Kubeconfig != "" || options.Context != "" {
		return exit.Usagef(
			"--kubeconfig and --context need a spec; name one with -f, or leave them out to use the last apply's")
	}
	return a.connector.WithCluster(ctx, func(c *target.Cluster) error {
		request, err := prepare.ForConvergeOfApplied(c.State, a.console.Actor(), options.ConvergeFlags)
		if err != nil {
			return err
		}
		return a.runner(c).RunStored(ctx, request, nil)
	})
}
