package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/protocol"
)

func newExportRunInputCommand(a *app) *cobra.Command {
	var options prepare.Options
	var destroy bool
	command := &cobra.Command{
		Use:   "run-input [OP [TASK]]",
		Short: "Store the task files and the encrypted secrets, and print the input of a Run workflow",
		Long: `Store the task files and the encrypted secrets, and print the input of a Run workflow.
The run is an apply or, with OP, an operation on a task.`,
		Example: `  slipway export run-input > run.json
  temporal workflow start --type Run --task-queue slipway --workflow-id nightly --input-file run.json`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			switch {
			case destroy && (len(args) > 0 || len(options.Selection.Pools) > 0):
				return exit.Usagef("--destroy takes no operation and no --pool")
			case destroy:
				return exportDestroyInput(ctx, a, options)
			case len(args) > 0:
				return exportTaskInput(ctx, a, args, options)
			}
			return prepare.WithApply(ctx, a.connector, options, func(c *target.Cluster, request prepare.Request) error {
				return printRunInput(ctx, c, request)
			})
		},
	}

	addClusterFlag(command, a)
	addApplyFlags(command, a, &options)
	addDeleteImagesFlag(command, &options.Plan)
	hideDetachFlag(command)
	flags := command.Flags()
	flags.Lookup("force").Usage = "as for apply, or for task delete"
	flags.BoolVar(&destroy, "destroy", false, "for a destroy, which waits for an approval once it is started")
	return command
}

func exportDestroyInput(ctx context.Context, a *app, options prepare.Options) error {
	return a.connector.WithCluster(ctx, func(c *target.Cluster) error {
		flags := protocol.Request{Filter: options.Selection.Filter, Options: options.Plan}
		request, err := prepare.ForDestroy(a.connector, c, flags)
		if err != nil {
			return err
		}
		return printRunInput(ctx, c, request)
	})
}

func exportTaskInput(ctx context.Context, a *app, args []string, options prepare.Options) error {
	confirmAndPrint := func(c *target.Cluster, request prepare.TaskRequest) error {
		if err := request.Confirm(ctx, a.console); err != nil {
			return err
		}
		return printRunInput(ctx, c, request.Request)
	}
	return prepare.WithTask(ctx, a.connector, args[0], optionalArg(args, 1), options, confirmAndPrint)
}

func printRunInput(ctx context.Context, c *target.Cluster, request prepare.Request) error {
	request.IsForLater = true
	stored, err := request.Store(ctx, c)
	if err != nil {
		return err
	}
	return c.Console.PrintJSON(stored)
}
