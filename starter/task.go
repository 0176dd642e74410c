package starter

import (
	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/task/op"
)

func newTaskCommand(a *app) *cobra.Command {
	var options prepare.Options
	command := &cobra.Command{
		Use:   "task OP [TASK]",
		Short: "Run one operation of a task, or of all tasks that have a script for it",
		Long: `Run the script of an operation, on servers that exist. Servers in service change a few at a time.

  install     Runs where the task is not completed, and its dependencies are.
  reinstall   Always runs, and leaves the task pending, so that the next apply installs it.
              reset is another name for it.
  delete      Deletes the task's dependents first, and removes the task from the ledger.
  update, restart, config, scripts
              Always run. They are recorded, and do not change the task's state.`,
		Example: `  slipway task restart app --pool web
  slipway task delete old-agent --force`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			run := func(c *target.Cluster, request prepare.TaskRequest) error {
				confirm := func() error { return request.Confirm(ctx, a.console) }
				return a.runner(c).Run(ctx, request.Request, confirm)
			}
			return prepare.WithTask(ctx, a.connector, args[0], optionalArg(args, 1), options, run)
		},
		ValidArgsFunction: func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return op.Names(), cobra.ShellCompDirectiveNoFileComp
			}
			return completeTasks(a)(command, args, prefix)
		},
	}

	addTaskFlags(command, a, &options,
		"delete a task that has left the spec or was never recorded, or that other servers depend on")
	addConflictFlags(command, a)
	return command
}
