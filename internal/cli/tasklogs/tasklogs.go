// Package tasklogs is slipway logs: it works out which logs are meant, and reads them once or until the run ends.
// Package logs fetches them from the hosts and prints them. Start with Show.
package tasklogs

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/store/logs"
)

const followInterval = 500 * time.Millisecond

// Options is the flags of slipway logs.
type Options struct {
	Filter    cluster.Filter
	Selection logs.Selection
	Follow    bool
}

// Show prints the selected logs. args is empty, a task or a server, or a server and a task.
func Show(ctx context.Context, c *target.Cluster, args []string, options Options) error {
	if err := options.addArguments(ctx, c, args); err != nil {
		return err
	}
	channel, err := logs.NewChannel(c.Session, c.Name())
	if err != nil {
		return err
	}
	defer channel.Close(ctx)

	reader := logs.NewReader(channel, c.NewDeletionCheck(), options.Selection, logs.Printer{
		Out:        c.Console.Stdout,
		Warnings:   c.Console.Stderr,
		JSON:       c.Console.JSON,
		IsTerminal: console.IsTerminal(c.Console.Stdout),
		NoPrefix:   options.Selection.Task != "" && len(options.Filter.Servers) == 1,
	})
	err = wait.PollUntilContextCancel(ctx, followInterval, true, func(ctx context.Context) (bool, error) {
		return readNewOutput(ctx, c, reader, options)
	})

	switch {
	case options.Follow && ctx.Err() != nil:
		// Ctrl-C is the usual way to stop following.
		return nil
	case err != nil:
		return err
	case options.Follow && c.Active != nil:
		c.Console.Say("No script is running, and nothing is carrying out run %d.", c.Active.Number)
	case reader.IsEmpty():
		c.Console.Say("No such attempt has started.")
	}
	return reader.Finish()
}

// readNewOutput prints what has been logged since the last call, and reports whether no more is to be waited for.
func readNewOutput(ctx context.Context, c *target.Cluster, reader *logs.Reader, options Options) (bool, error) {
	// The run is looked up before the logs are read, so that the last read has everything that the run has logged.
	if options.Follow {
		if err := c.Refresh(ctx); err != nil {
			return false, err
		}
	}
	expectsMore := options.Follow && c.Active != nil

	servers, err := c.Servers(ctx, options.Filter)
	if err != nil {
		return false, err
	}
	if err := reader.Read(ctx, servers, expectsMore); err != nil {
		return false, err
	}

	if !expectsMore {
		return true, nil
	}
	isAbandoned := !c.HasRunWorker() && !reader.HasRunningScript()
	return isAbandoned, nil
}

// addArguments narrows the options to the server and the task that the command's arguments name.
func (o *Options) addArguments(ctx context.Context, c *target.Cluster, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if len(args) == 2 {
		o.Filter.Servers = append(o.Filter.Servers, args[0])
	}
	tasks, err := knownTasks(ctx, c, o.Filter)
	if err != nil {
		return err
	}
	return o.addLastArgument(args, tasks, cluster.Names(c.State.Roster))
}

// addLastArgument takes the last argument for a task if there is one of that name. A lone argument may also be a
// server.
func (o *Options) addLastArgument(args, tasks, servers []string) error {
	name := args[len(args)-1]
	isNamedTask := func(task string) bool { return ledger.SameTask(task, name) }

	switch {
	case slices.ContainsFunc(tasks, isNamedTask):
		o.Selection.Task = name
	case len(args) == 1 && slices.Contains(servers, name):
		o.Filter.Servers = append(o.Filter.Servers, name)
	default:
		suggestion := text.Suggest(name, slices.Concat(tasks, servers))
		return exit.Usagef("there is no task or server %q here%s", name, suggestion)
	}
	return nil
}

// knownTasks returns the tasks in the servers' ledgers, and those that the active run has yet to start.
func knownTasks(ctx context.Context, c *target.Cluster, filter cluster.Filter) ([]string, error) {
	servers, err := c.Servers(ctx, filter)
	if err != nil {
		return nil, err
	}
	tasks := target.TaskNames(servers)

	if c.Active != nil && c.Active.Request.Desired != "" {
		// If this fails, the tasks that have logs are still known.
		want, err := c.Blobs.Desired(ctx, c.Name(), c.Active.Request.Desired)
		if err == nil {
			tasks = append(tasks, want.TaskNames()...)
		}
	}
	return tasks, nil
}
