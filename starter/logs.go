package starter

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/logs"
)

type logsFlags struct {
	filter cluster.Filter
	logs.Selection
	follow bool
}

func (a *app) logsCommand() *cobra.Command {
	var flags logsFlags
	command := &cobra.Command{
		Use:     "logs [SERVER] [TASK]",
		GroupID: "look",
		Short:   "Print what scripts have printed, from their hosts",
		Example: "  slipway logs --follow\n  slipway logs os --server web-1 --tail 50\n  slipway logs web-1 os --attempt 1",
		Args:    cobra.MaximumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			if flags.Attempt < 0 || flags.LastLines < 0 {
				return usagef("--attempt and --tail take a number above 0")
			}
			return a.onCluster(command.Context(), func(t *target) error { return t.logs(command.Context(), args, flags) })
		},
		ValidArgsFunction: a.complete(func(s *spec.Spec) []string { return append(s.Desired.TaskNames(), s.Desired.ServerNames()...) }),
	}
	a.addClusterFlag(command)
	a.addFilterFlags(command, &flags.filter)
	command.Flags().BoolVar(&flags.follow, "follow", false, "keep printing until the run ends")
	command.Flags().IntVar(&flags.Attempt, "attempt", 0, "the attempt with this `number`, and not the last")
	command.Flags().IntVar(&flags.LastLines, "tail", 0, "only this many `lines` from the end of each log")
	return command
}

func (t *target) logs(ctx context.Context, args []string, flags logsFlags) error {
	if err := t.interpret(ctx, args, &flags); err != nil {
		return err
	}
	printer := logs.Printer{Out: t.out, Warnings: t.progress, JSON: t.json, IsTerminal: isTerminal(t.out), NoPrefix: flags.Task != "" && len(flags.filter.Servers) == 1}
	channel, err := logs.NewChannel(t.session, t.state.Cluster)
	if err != nil {
		return err
	}
	defer channel.Close(ctx)
	reader := logs.NewReader(channel, flags.Selection, printer)
	for {
		// Looking before reading makes the last round see everything.
		more := flags.follow && t.active != nil
		servers, err := t.servers(ctx, flags.filter)
		if err == nil {
			err = reader.Read(ctx, servers, more)
		}
		if err == nil && more && (t.session.Driven(t.state.Cluster) || reader.HasRunningScript()) {
			time.Sleep(500 * time.Millisecond)
			err = t.refresh(ctx)
			if err == nil {
				continue
			}
		}
		switch {
		case ctx.Err() != nil && flags.follow:
			return nil
		case err != nil:
			return err
		case more:
			t.say("No script is running, and nothing is carrying out run %d.", t.active.Progress.Number)
		case reader.IsEmpty():
			t.say("No such attempt has started.")
		}
		return reader.Finish()
	}
}

// interpret takes a lone argument for a task if it is one, and otherwise for a server.
func (t *target) interpret(ctx context.Context, args []string, flags *logsFlags) error {
	if len(args) == 0 {
		return nil
	}
	if len(args) == 2 {
		flags.filter.Servers = append(flags.filter.Servers, args[0])
	}
	servers, err := t.servers(ctx, flags.filter)
	if err != nil {
		return err
	}
	name, names, tasks := args[len(args)-1], cluster.Names(t.state.Roster), taskNames(servers)
	if t.active != nil && t.active.Desired != "" {
		p, err := t.blobs.Desired(ctx, t.state.Cluster, t.active.Desired)
		if err == nil {
			tasks = append(tasks, p.TaskNames()...)
		}
	}
	switch {
	case slices.ContainsFunc(tasks, func(task string) bool { return ledger.SameTask(task, name) }):
		flags.Task = name
	case len(args) == 1 && slices.Contains(names, name):
		flags.filter.Servers = append(flags.filter.Servers, name)
	default:
		return usagef("there is no task or server %q here%s", name, text.Suggest(name, append(tasks, names...)))
	}
	return nil
}

func taskNames(servers []protocol.ServerState) []string {
	var names []string
	for _, server := range servers {
		for _, entry := range server.Entries {
			names = append(names, entry.Task)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
