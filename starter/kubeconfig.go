package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/export"
	"github.com/slipway/slipway/internal/cli/target"
)

func newKubeconfigCommand(a *app) *cobra.Command {
	var options export.KubeconfigOptions
	command := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print the cluster's kubeconfig, or write it to a file",
		Example: `  slipway kubeconfig --out kubeconfig
  slipway kubeconfig --out ~/.kube/config --merge`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if options.Path == "" && (options.Merge || options.Force) {
				return exit.Usagef("--merge and --force go with --out FILE")
			}
			return nil
		},
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			return export.Kubeconfig(ctx, c, options)
		}),
	}

	addClusterFlag(command, a)
	flags := command.Flags()
	flags.StringVar(&options.Path, "out", "", "write it to this `file`, with mode 0600")
	flags.BoolVar(&options.Merge, "merge", false, "add it to what the file holds, and keep the current context")
	flags.BoolVar(&options.Force, "force", false,
		"overwrite the file or, with --merge, another cluster's entries of the same name")
	return command
}
