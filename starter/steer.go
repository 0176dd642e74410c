package starter

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *app) steeringCommand(name, short string, steer func(*target, context.Context) error) *cobra.Command {
	command := &cobra.Command{
		Use: name, GroupID: "steer", Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.onCluster(command.Context(), func(t *target) error {
				if t.active == nil {
					return fmt.Errorf("cluster %s has no unfinished run to %s", t.state.Cluster, name)
				}
				return steer(t, command.Context())
			})
		},
	}
	a.addClusterFlag(command)
	return command
}

func (a *app) pauseCommand() *cobra.Command {
	return a.steeringCommand("pause", "Let running scripts finish, and start no more until resume", (*target).pause)
}

func (a *app) resumeCommand() *cobra.Command {
	return a.steeringCommand("resume", "Go on after pause, and retry the tasks that paused on an error", (*target).resume)
}

func (a *app) cancelCommand() *cobra.Command {
	return a.steeringCommand("cancel", "Kill the running scripts and end the run", (*target).cancel)
}

func (a *app) approveCommand() *cobra.Command {
	return a.steeringCommand("approve", "Show the plan of a run that waits for an approval, and give it", (*target).approveActive)
}

func (t *target) approveActive(ctx context.Context) error {
	run := t.active.Progress
	if run.Phase != protocol.PhaseApproval {
		return fmt.Errorf("run %d is not waiting for an approval; see slipway status", run.Number)
	}
	result, err := t.blobs.ChangeSet(ctx, t.state.Cluster, run.PlanSummary.ChangeSet)
	if err != nil {
		return err
	}
	render.Plan{ChangeSet: result.ChangeSet, Operation: run.Operation}.Write(t.progress)
	if err := t.confirm(ctx, fmt.Sprintf("Approve run %d, %s by %s?", run.Number, run.Title(), run.RequestedBy)); err != nil {
		return err
	}
	// The answer may have taken long, and another run may have the same workflow ID by now.
	command := protocol.Command{RequestedBy: whoAsks(), Plan: run.PlanSummary.ChangeSet}
	if err := t.session.SignalWorkflow(ctx, run.WorkflowID, "", protocol.ApproveSignal, command); err != nil {
		return err
	}
	return t.finish(ctx, application{request: t.active.Request}, run.WorkflowID, false)
}

func (t *target) pause(ctx context.Context) error {
	if err := t.command(ctx, protocol.PauseSignal); err != nil {
		return err
	}
	return t.print(t.runNotice("is paused. Running scripts finish, and nothing new starts until slipway resume."))
}

func (t *target) resume(ctx context.Context) error {
	servers, _, err := t.answeringServers(ctx, cluster.Names(t.state.Roster), protocol.StatusFilter{})
	if err != nil {
		return err
	}
	paused := t.active.Progress.Control.Paused || slices.ContainsFunc(servers, func(server protocol.ServerState) bool {
		return server.Job != nil && slices.Contains(server.Job.Statuses, dag.Paused)
	})
	if paused {
		if err := t.command(ctx, protocol.ResumeSignal); err != nil {
			return err
		}
	}
	switch {
	case !t.session.Driven(t.state.Cluster):
		t.say("Nothing else is carrying out run %d, so this command does.", t.active.Progress.Number)
		return t.finish(ctx, application{request: t.active.Request}, t.active.Progress.WorkflowID, false)
	case paused:
		return t.print(t.runNotice("goes on."))
	}
	return t.print(t.runNotice("is not paused."))
}

func (t *target) cancel(ctx context.Context) error {
	result, err := t.cancelActive(ctx)
	if err == nil {
		err = t.print(result)
	}
	if err == nil && result.Totals.Unknown > 0 {
		return fmt.Errorf("%s may still be running on hosts that could not be reached", text.Count(result.Totals.Unknown, "script"))
	}
	return err
}

func (t *target) runNotice(message string) notice {
	number := t.active.Progress.Number
	return notice{Cluster: t.state.Cluster, Run: number, Message: fmt.Sprintf("Run %d %s", number, message)}
}

// stuckError means that a run has a command in its history, and fails to act on it.
type stuckError struct{ failure entity.Failure }

func (e stuckError) Error() string {
	return fmt.Sprintf("the run cannot pass the command on yet: %s; see slipway status, or end it with slipway cancel", e.failure)
}

// command signals the active run, and returns once its servers have heard. Without that wait,
// a script could start after pause has returned, or be started by the worker that cancel runs.
func (t *target) command(ctx context.Context, signal string) error {
	workflowID := t.active.Progress.WorkflowID
	err := t.session.SignalWorkflow(ctx, workflowID, "", signal, protocol.Command{RequestedBy: whoAsks()})
	// The signal says who asked. Only Temporal's own request lets the workflow close as cancelled.
	if err == nil && signal == protocol.CancelSignal {
		err = t.session.CancelWorkflow(ctx, workflowID, "")
	}
	if err != nil {
		return err
	}
	return t.awaitPassedOn(ctx, workflowID)
}

func (t *target) awaitPassedOn(ctx context.Context, workflowID string) error {
	// Until then, what fails may have nothing to do with the command.
	patientUntil := time.Now().Add(3 * time.Second)
	for {
		run, queryErr := entity.Run(ctx, t.session, workflowID)
		if queryErr == nil && run.Progress.ControlPassedOn() {
			return t.awaitServers(ctx)
		}
		if queryErr != nil && !entity.IsQueryFailure(queryErr) {
			return queryErr
		}
		open, err := entity.IsOpen(ctx, t.session, workflowID)
		if err != nil || !open {
			return err
		}
		if time.Now().After(patientUntil) {
			if err := t.checkNotStuck(ctx, workflowID, queryErr); err != nil {
				return err
			}
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func (t *target) checkNotStuck(ctx context.Context, workflowID string, queryErr error) error {
	failures, err := entity.PendingFailures(ctx, t.session, workflowID)
	switch {
	case err != nil:
		return err
	case len(failures) > 0:
		return stuckError{failures[0]}
	case queryErr != nil:
		return stuckError{entity.QueryFailure(workflowID, queryErr)}
	}
	return nil
}

// awaitServers returns once the servers have taken their signals: a query is answered only after those that came before it.
// A server whose workflow keeps failing starts nothing, and so need not be waited for.
func (t *target) awaitServers(ctx context.Context) error {
	_, _, err := t.answeringServers(ctx, cluster.Names(t.state.Roster), protocol.StatusFilter{EventsAfter: math.MaxInt32, Terse: true})
	return err
}
