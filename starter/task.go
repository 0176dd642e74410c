package starter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskop"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) taskCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:     "task OP [TASK]",
		GroupID: "build",
		Short:   "Run one operation of a task, or of all tasks that have a script for it",
		Long: `Run the script of an operation, on servers that exist. Servers in service change a few at a time.

  install     only where the task is not completed, and its dependencies are
  reinstall   (or reset) always; leaves the task pending, so that the next apply installs it
  delete      the task's dependents first; removes it from the ledger
  update, restart, config, scripts
              always; recorded, and the install state stays as it was`,
		Example: "  slipway task restart app --pool web\n  slipway task delete old-agent --force",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.onTask(ctx, args, flags, func(t *target, wanted application, approve func() error) error {
				return t.run(ctx, wanted, flags.detach, func(*protocol.Request) error { return approve() })
			})
		},
		ValidArgsFunction: func(command *cobra.Command, args []string, partial string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return op.Names(), cobra.ShellCompDirectiveNoFileComp
			}
			return a.complete(func(s *spec.Spec) []string { return s.Desired.TaskNames() })(command, args, partial)
		},
	}
	a.addRunFlags(command, &flags, "delete a task that has left the spec or was never recorded, or that other servers depend on")
	return command
}

// onTask works out what an operation touches, and hands that on with the function that gets it approved.
func (a *app) onTask(ctx context.Context, args []string, flags runFlags, do func(*target, application, func() error) error) error {
	operation, err := op.Parse(args[0])
	if err != nil {
		return usageError{err}
	}
	if flags.Force && operation != op.Delete {
		return usagef("--force is for delete; to install a completed task again, run slipway task reinstall first")
	}
	request := taskop.Request{Op: operation, Task: strings.Join(args[1:], ""), Force: flags.Force}
	flags.asWritten = true
	s, err := a.loadFleet(ctx, flags, request.Task)
	if err != nil {
		return err
	}
	_, request.Selected, err = flags.resolve(&s.Desired)
	if err != nil {
		return err
	}
	return a.onSpec(ctx, s.Identity, func(t *target) error {
		s, items, err := t.planTask(ctx, s, request, flags)
		if err != nil {
			return err
		}
		var filter cluster.Filter
		for _, item := range items {
			filter.Servers = append(filter.Servers, item.Server)
		}
		filter.Servers = slices.Compact(filter.Servers)
		detail := strings.TrimSpace(string(operation) + " " + request.Task)
		wanted, err := a.gatherFor(ctx, s, request.Selected, protocol.Request{Operation: cluster.Task, Detail: detail, Filter: filter, Flags: flags.Flags})
		if err != nil {
			return err
		}
		return do(t, wanted, func() error { return t.approveTask(ctx, request, items) })
	})
}

// planTask returns the spec with its plan narrowed to the request.
func (t *target) planTask(ctx context.Context, s *spec.Spec, request taskop.Request, flags runFlags) (_ *spec.Spec, _ []taskop.Item, err error) {
	var ledgers []ledger.Ledger
	if request.Op == op.Delete {
		ledgers, err = t.ledgersOf(ctx, &s.Desired)
		if err != nil {
			return nil, nil, err
		}
	}
	narrowed, items, err := taskop.Select(&s.Desired, request, ledgers)
	// A task that no server lists or records can still be deleted by force, if it has a folder.
	if errors.Is(err, taskop.ErrNoMatch) && request.Force && request.Task != "" {
		flags.addTo = dag.Pick(request.Selected, s.Desired.ServerNames())
		extended, loadErr := t.loadFleet(ctx, flags, request.Task)
		if loadErr == nil {
			s = extended
			narrowed, items, err = taskop.Select(&s.Desired, request, ledgers)
		}
	}
	if err != nil {
		return nil, nil, usageError{err}
	}
	// A command with --wait may start over from the whole spec.
	s = new(*s)
	s.Desired = *narrowed
	return s, items, nil
}

func (t *target) approveTask(ctx context.Context, request taskop.Request, items []taskop.Item) error {
	if request.Op != op.Delete && (request.Op != op.Reinstall || request.Task != "") {
		return nil
	}
	t.say("This runs %s for:", request.Op)
	for _, item := range items {
		t.say("  %s", strings.TrimSuffix(fmt.Sprintf("%s on %s: %s", item.Task, item.Server, item.Note), ": "))
	}
	return t.confirm(ctx, "Go ahead?")
}
