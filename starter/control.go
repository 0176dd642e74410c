package starter

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/runner"
	"github.com/slipway/slipway/internal/cli/target"
)

func newPauseCommand(a *app) *cobra.Command {
	return newControlCommand(a, "pause",
		"Let running scripts finish, and start no more until resume", runner.Runner.Pause)
}

func newResumeCommand(a *app) *cobra.Command {
	return newControlCommand(a, "resume",
		"Continue a paused or interrupted run, and retry the tasks that paused on an error", runner.Runner.Resume)
}

func newCancelCommand(a *app) *cobra.Command {
	return newControlCommand(a, "cancel", "Kill the running scripts and end the run", runner.Runner.Cancel)
}

func newApproveCommand(a *app) *cobra.Command {
	return newControlCommand(a, "approve",
		"Show the plan of a run that is waiting for an approval, and approve it", runner.Runner.Approve)
}

// newControlCommand returns a command that acts on the cluster's active run.
func newControlCommand(a *app, name, short string, act func(runner.Runner, context.Context) error) *cobra.Command {
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			if c.Active == nil {
				return fmt.Errorf("cluster %s has no unfinished run to %s", c.Name(), name)
			}
			return act(a.runner(c), ctx)
		}),
	}
	addClusterFlag(command, a)
	return command
}
