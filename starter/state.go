package starter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) stateCommand() *cobra.Command {
	command := groupCommand("state", "steer", "Read and correct the ledger; adopt servers; recover lost state")
	command.AddCommand(
		a.stateSubcommand("show [TASK]", "Show all that the ledger holds", cobra.MaximumNArgs(1), (*target).showState),
		a.stateSubcommand("reset [TASK]", "Make a task pending, so that the next apply installs it; run nothing", cobra.MaximumNArgs(1),
			func(t *target, ctx context.Context, servers []protocol.ServerState, args []string) error {
				return t.correct(ctx, servers, protocol.Correction{Task: strings.Join(args, ""), State: ledger.Pending})
			}),
		a.stateSubcommand("set TASK STATE", "Set a task to pending, completed or failed; run nothing", cobra.ExactArgs(2), (*target).setState),
		a.adoptCommand(), a.recoverCommand(),
	)
	return command
}

type stateAction func(t *target, ctx context.Context, servers []protocol.ServerState, args []string) error

// stateSubcommand finds the selected servers that have the task in the first argument, with only that task's entries and events.
func (a *app) stateSubcommand(use, short string, accepts cobra.PositionalArgs, action stateAction) *cobra.Command {
	var chosen selection
	command := &cobra.Command{
		Use: use, Short: short, Args: accepts,
		RunE: func(command *cobra.Command, args []string) error {
			return a.onCluster(command.Context(), func(t *target) error {
				servers, err := t.selectServers(command.Context(), chosen)
				if err == nil && len(args) > 0 {
					servers, err = onlyTask(servers, args[0])
				}
				if err != nil {
					return err
				}
				return action(t, command.Context(), servers, args)
			})
		},
		ValidArgsFunction: a.complete(func(s *spec.Spec) []string { return s.Desired.TaskNames() }),
	}
	a.addClusterFlag(command)
	a.addSelectionFlags(command, &chosen)
	return command
}

func onlyTask(servers []protocol.ServerState, task string) (having []protocol.ServerState, err error) {
	for _, server := range servers {
		entry := server.Find(task)
		if entry != nil {
			server.Entries = []ledger.Entry{*entry}
			server.Events = slices.DeleteFunc(server.Events, func(event ledger.Event) bool { return !ledger.SameTask(event.Task, task) })
			having = append(having, server)
		}
	}
	if len(having) == 0 {
		err = usagef("no selected server has a task %q in its ledger%s", task, text.Suggest(task, taskNames(servers)))
	}
	return having, err
}

func (t *target) showState(_ context.Context, servers []protocol.ServerState, _ []string) error {
	return t.print(render.NewLedgers(t.state.Cluster, servers))
}

func (t *target) setState(ctx context.Context, servers []protocol.ServerState, args []string) error {
	states, state := []string{"pending", "completed", "failed"}, strings.ToLower(args[1])
	if !slices.Contains(states, state) {
		return usagef("a task cannot be set to %q%s", args[1], text.Suggest(state, states))
	}
	return t.correct(ctx, servers, protocol.Correction{Task: args[0], State: ledger.State(state)})
}

// correct is a run like any other, so that it is in the history, and never races one.
func (t *target) correct(ctx context.Context, servers []protocol.ServerState, correction protocol.Correction) error {
	if len(servers) == 0 {
		return usagef("cluster %s has no servers in this state", t.state.Cluster)
	}
	request := protocol.Request{
		Cluster: t.state.Cluster, Operation: cluster.CorrectLedger, Correction: correction, RequestedBy: whoAsks(),
		Detail: fmt.Sprintf("set %s %s", cmp.Or(correction.Task, "all tasks"), correction.State),
	}
	for _, server := range servers {
		request.Servers = append(request.Servers, server.Name)
	}
	workflowID, err := t.launch(ctx, request, func(*protocol.Request) error {
		if correction.Task != "" {
			return nil
		}
		t.say("This makes every task pending on %s, so that the next apply installs them all again.", text.List(request.Servers))
		return t.confirm(ctx, "Go ahead?")
	})
	if err != nil {
		return err
	}
	return t.finish(ctx, application{request: request}, workflowID, false)
}
