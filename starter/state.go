package starter

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

func newStateCommand(a *app) *cobra.Command {
	return newParentCommand("state", "Read and correct the ledger; adopt servers; recover lost state",
		newStateShowCommand(a), newStateResetCommand(a), newStateSetCommand(a),
		newStateAdoptCommand(a), newStateRecoverCommand(a))
}

func newStateShowCommand(a *app) *cobra.Command {
	var selection target.Selection
	command := &cobra.Command{
		Use:               "show [TASK]",
		Short:             "Show everything in the ledger",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeTasks(a),
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, args []string) error {
			servers, err := c.ServersWithTask(ctx, selection, optionalArg(args, 0))
			if err != nil {
				return err
			}
			return a.console.Print(render.NewLedgers(c.Name(), servers))
		}),
	}
	addClusterFlag(command, a)
	addSelectionFlags(command, a, &selection)
	return command
}

func newStateResetCommand(a *app) *cobra.Command {
	var selection target.Selection
	command := &cobra.Command{
		Use:               "reset [TASK]",
		Short:             "Set a task to pending, so that the next apply installs it; run nothing",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeTasks(a),
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, args []string) error {
			return correctLedger(ctx, a, c, selection, protocol.Correction{Task: optionalArg(args, 0), State: ledger.Pending})
		}),
	}
	addClusterFlag(command, a)
	addSelectionFlags(command, a, &selection)
	addConflictFlags(command, a)
	return command
}

func newStateSetCommand(a *app) *cobra.Command {
	var selection target.Selection
	command := &cobra.Command{
		Use:               "set TASK STATE",
		Short:             "Set a task to pending, completed or failed; run nothing",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeTasks(a),
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, args []string) error {
			allowed := []string{string(ledger.Pending), string(ledger.Completed), string(ledger.Failed)}
			state := strings.ToLower(args[1])
			if !slices.Contains(allowed, state) {
				return exit.Usagef("a task cannot be set to %q%s", args[1], text.Suggest(state, allowed))
			}
			return correctLedger(ctx, a, c, selection, protocol.Correction{Task: args[0], State: ledger.State(state)})
		}),
	}
	addClusterFlag(command, a)
	addSelectionFlags(command, a, &selection)
	addConflictFlags(command, a)
	return command
}

// correctLedger sets the state of one task on the selected servers that have it or, after asking, of all their tasks.
func correctLedger(
	ctx context.Context, a *app, c *target.Cluster, selection target.Selection, correction protocol.Correction,
) error {
	servers, err := c.ServersWithTask(ctx, selection, correction.Task)
	if err != nil {
		return err
	}
	request, err := prepare.ForCorrection(c, servers, correction)
	if err != nil {
		return err
	}

	var confirm func() error
	if correction.Task == "" {
		confirm = func() error {
			a.console.Say("This makes every task pending on %s, so that the next apply installs them all again.",
				text.List(request.Servers))
			return a.console.Confirm(ctx, "Go ahead?")
		}
	}
	return a.runner(c).RunStored(ctx, request, confirm)
}
