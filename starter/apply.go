package starter

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway/slipway/internal/cli/doctor"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/planfile"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/runner"
	"github.com/slipway/slipway/internal/cli/target"
)

func newApplyCommand(a *app) *cobra.Command {
	var options prepare.Options
	var savedPlan string
	var allowDestroy, check, upload bool
	command := &cobra.Command{
		Use:   "apply",
		Short: "Show the plan, ask, and change the cluster to match the spec",
		Long: `Show the plan, ask, and change the cluster to match the spec. Completed tasks are skipped, and
servers in service change a few at a time. The run destroys nothing that the plan did not show.

It logs in to every selected host to compare its markers, unless --no-refresh is given, and
fails if one does not answer.

An interrupted apply loses nothing: run it again to attach to the unfinished run.`,
		Example: `  slipway apply --check
  slipway apply -f base.yaml -f production.yaml --exclude nas --yes
  slipway apply --plan reviewed.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			switch {
			case savedPlan != "":
				return applySavedPlan(command, a, savedPlan)
			case check:
				return doctor.CheckTasks(command.Context(), a.connector, options, upload)
			case upload:
				return exit.Usagef("--upload goes with --check")
			}
			return apply(command.Context(), a, options, allowDestroy)
		},
	}

	addApplyFlags(command, a, &options)
	addConflictFlags(command, a)
	flags := command.Flags()
	flags.BoolVar(&allowDestroy, "allow-destroy", false,
		"let the plan delete servers, volumes, addresses, balancers and zones, lift protection, or drop a firewall")
	flags.StringVar(&savedPlan, "plan", "", "apply the plan in this `file` without asking, unless it is stale")
	flags.BoolVar(&check, "check", false,
		"only resolve, render and syntax-check every task, touching no host and no state")
	flags.BoolVar(&upload, "upload", false,
		"with --check, also copy the rendered files to the hosts, with secrets masked")
	return command
}

func apply(ctx context.Context, a *app, options prepare.Options, allowDestroy bool) error {
	return prepare.WithApply(ctx, a.connector, options, func(c *target.Cluster, request prepare.Request) error {
		return a.runner(c).PlanAndRun(ctx, request, runner.Approval{
			Question:           "Apply this plan?",
			RefuseLosses:       !allowDestroy,
			VerifyHosts:        true,
			WaitsForKubernetes: request.Bundle.Desired.HasKubeconfig(),
		})
	})
}

func applySavedPlan(command *cobra.Command, a *app, path string) error {
	if err := checkSavedPlanFlags(command.LocalFlags()); err != nil {
		return err
	}
	saved, err := planfile.Load(path)
	if err != nil {
		return exit.Usage(err)
	}
	request, err := prepare.ForSavedPlan(a.connector, saved)
	if err != nil {
		return err
	}

	ctx := command.Context()
	return a.connector.WithClusterOf(ctx, saved.Identity(), func(c *target.Cluster) error {
		return a.runner(c).RunSavedPlan(ctx, request, path)
	})
}

// checkSavedPlanFlags refuses the flags that would change what is applied, since a saved plan has fixed that.
func checkSavedPlanFlags(flags *pflag.FlagSet) error {
	allowed := []string{"plan", "detach", "allow-destroy", "wait", "supersede"}
	var err error
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains(allowed, flag.Name) {
			err = exit.Usagef("--%s cannot change a saved plan; give it to slipway plan --out", flag.Name)
		}
	})
	return err
}
