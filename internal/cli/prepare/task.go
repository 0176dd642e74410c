package prepare

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskop"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

// TaskRequest is the request to run one operation of one task, or of all tasks that have a script for it.
type TaskRequest struct {
	Request
	operation taskop.Request
	// scripts has an item for each script that would run.
	scripts []taskop.Item
}

// Confirm lists the scripts and asks for confirmation, if the operation deletes a task or reinstalls every task.
func (r TaskRequest) Confirm(ctx context.Context, c *console.Console) error {
	reinstallsAll := r.operation.Op == op.Reinstall && r.operation.Task == ""
	if r.operation.Op != op.Delete && !reinstallsAll {
		return nil
	}

	c.Say("This runs %s for:", r.operation.Op)
	for _, script := range r.scripts {
		if script.Note == "" {
			c.Say("  %s on %s", script.Task, script.Server)
		} else {
			c.Say("  %s on %s: %s", script.Task, script.Server, script.Note)
		}
	}
	return c.Confirm(ctx, "Go ahead?")
}

// WithTask prepares an operation on a task, connects to its cluster, and calls command. An empty task means all tasks.
func WithTask(
	ctx context.Context, connector *target.Connector, operationName, task string, options Options,
	command func(*target.Cluster, TaskRequest) error,
) error {
	operation, err := op.Parse(operationName)
	if err != nil {
		return exit.Usage(err)
	}
	if options.Run.Force && operation != op.Delete {
		return exit.Usagef("--force is for delete; to install a completed task again, run slipway task reinstall first")
	}

	options.Spec.Task = task
	options.Spec.KeepDeleteOrder = true
	loaded, err := connector.LoadSpecWithEnrolled(ctx, options.Spec)
	if err != nil {
		return err
	}
	selected, err := options.Selection.Resolve(&loaded.Desired)
	if err != nil {
		return err
	}

	builder := taskRequestBuilder{
		connector: connector,
		options:   options,
		operation: taskop.Request{
			Op:       operation,
			Task:     task,
			Force:    options.Run.Force,
			Selected: selected.Indexes,
		},
	}
	return connector.WithClusterOf(ctx, loaded.Identity, func(c *target.Cluster) error {
		request, err := builder.build(ctx, c, loaded)
		if err != nil {
			return err
		}
		return command(c, request)
	})
}

// taskRequestBuilder does the part of WithTask that needs the cluster's state.
type taskRequestBuilder struct {
	connector *target.Connector
	options   Options
	operation taskop.Request
}

func (b taskRequestBuilder) build(ctx context.Context, c *target.Cluster, loaded *spec.Spec) (TaskRequest, error) {
	narrowed, scripts, err := b.narrowSpec(ctx, c, loaded)
	if err != nil {
		return TaskRequest{}, err
	}

	// The scripts are grouped by server.
	var servers []string
	for _, script := range scripts {
		servers = append(servers, script.Server)
	}
	request, err := withBundle(ctx, b.connector, narrowed, b.operation.Selected, protocol.Request{
		Operation: cluster.Task,
		Detail:    strings.TrimSpace(string(b.operation.Op) + " " + b.operation.Task),
		Filter:    cluster.Filter{Servers: slices.Compact(servers)},
		Flags:     b.options.Run,
	})
	return TaskRequest{Request: request, operation: b.operation, scripts: scripts}, err
}

// narrowSpec returns a copy of the spec in which only the scripts of the operation run, and a list of those scripts.
// It leaves the given spec unchanged, because a command with --wait may start over from that.
func (b taskRequestBuilder) narrowSpec(
	ctx context.Context, c *target.Cluster, loaded *spec.Spec,
) (*spec.Spec, []taskop.Item, error) {
	// Only a delete depends on what is installed.
	var ledgers []ledger.Ledger
	if b.operation.Op == op.Delete {
		var err error
		ledgers, err = c.LedgersOf(ctx, &loaded.Desired)
		if err != nil {
			return nil, nil, err
		}
	}
	want, scripts, err := taskop.Select(&loaded.Desired, b.operation, ledgers)

	// --force can delete a task that no server lists or records, as long as the task still has a folder.
	isForcedDelete := b.operation.Force && b.operation.Task != ""
	if errors.Is(err, taskop.ErrNoMatch) && isForcedDelete {
		options := b.options.Spec
		options.AddTo = dag.Pick(b.operation.Selected, loaded.Desired.ServerNames())
		withTask, loadErr := b.connector.LoadSpecWithEnrolled(ctx, options)
		if loadErr == nil {
			loaded = withTask
			want, scripts, err = taskop.Select(&loaded.Desired, b.operation, ledgers)
		}
	}
	if err != nil {
		return nil, nil, exit.Usage(err)
	}

	narrowed := *loaded
	narrowed.Desired = *want
	return &narrowed, scripts, nil
}
