package starter

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/cli/tasklogs"
	"github.com/slipway/slipway/internal/spec"
)

func newLogsCommand(a *app) *cobra.Command {
	var options tasklogs.Options
	command := &cobra.Command{
		Use:   "logs [SERVER] [TASK]",
		Short: "Print the output of scripts, read from their hosts",
		Example: `  slipway logs --follow
  slipway logs os --server web-1 --tail 50
  slipway logs web-1 os --attempt 1`,
		Args: cobra.MaximumNArgs(2),
		ValidArgsFunction: completeFromSpec(a, func(s *spec.Spec) []string {
			return slices.Concat(s.Desired.TaskNames(), s.Desired.ServerNames())
		}),
		PreRunE: func(*cobra.Command, []string) error {
			if options.Selection.Attempt < 0 || options.Selection.LastLines < 0 {
				return exit.Usagef("--attempt and --tail take a number above 0")
			}
			return nil
		},
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, args []string) error {
			return tasklogs.Show(ctx, c, args, options)
		}),
	}

	addClusterFlag(command, a)
	addFilterFlags(command, a, &options.Filter)
	flags := command.Flags()
	flags.BoolVar(&options.Follow, "follow", false, "keep printing until the run ends")
	flags.IntVar(&options.Selection.Attempt, "attempt", 0, "the attempt with this `number`, and not the last")
	flags.IntVar(&options.Selection.LastLines, "tail", 0, "only this many `lines` from the end of each log")
	return command
}
