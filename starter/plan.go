package starter

import (
	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/runner"
	"github.com/slipway/slipway/internal/cli/target"
)

func newPlanCommand(a *app) *cobra.Command {
	var options prepare.Options
	var planOptions runner.PlanOptions
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what an apply would create, change, replace, delete and run, and what it would cost",
		Long: `Show what an apply with the same flags would do. It reads the state and the Hetzner project,
and logs in to every selected host to compare its markers, unless --no-refresh is given.
It changes nothing. A host that does not answer is a warning.`,
		Example: `  slipway plan --exit-code
  slipway plan --replace web-2 --out reviewed.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return prepare.WithApply(ctx, a.connector, options, func(c *target.Cluster, request prepare.Request) error {
				return a.runner(c).Plan(ctx, request, options.Spec, planOptions)
			})
		},
	}

	addApplyFlags(command, a, &options)
	hideDetachFlag(command)
	flags := command.Flags()
	flags.StringVar(&planOptions.Out, "out", "", "save the plan to this `file`, for apply --plan")
	flags.BoolVar(&planOptions.ExitCode, "exit-code", false,
		"exit with 3 if anything would change, or a host does not answer")
	return command
}
