package server

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// settle reads the outcomes that an earlier run left open, before anything new starts beside them.
func (j *job) settle(ctx workflow.Context, mode protocol.AttemptMode) error {
	for {
		at := slices.IndexFunc(j.server.Entries, ledger.Entry.HasOpenAttempt)
		if at < 0 {
			break
		}
		entry := j.server.Entries[at]
		state, err := j.attempt(ctx, entry.Task, mode, false)
		if err != nil {
			return err
		}
		j.redecide(ctx, entry.Task, entry.Last.Operation, state)
		for _, follower := range entry.Last.Batch {
			j.redecide(ctx, follower.Task, op.Install, j.server.Entry(follower.Task).Last.State)
		}
	}
	if mode == protocol.AttachAttempt {
		j.moveMarkers(ctx)
	}
	return nil
}

// redecide follows the end of an earlier run's attempt.
func (j *job) redecide(ctx workflow.Context, task string, operation op.Op, state ledger.State) {
	i := slices.IndexFunc(j.Steps, func(step dag.Step) bool { return step.Task == task })
	switch {
	case i < 0:
	case state == ledger.Completed && operation == op.Delete && j.Steps[i].Operation == op.Delete:
		j.Statuses[i] = dag.Completed
	default:
		// A delete has taken the entry along, and this run may be about to install the task again.
		j.trackTasks(ctx)
		j.decide(i)
		if j.Statuses[i] == dag.Skipped && state == ledger.Completed {
			j.Statuses[i] = dag.Completed
		}
	}
}

// attempt sees a task's open attempt to its end, and records that. It returns an error if the end is unknown.
func (j *job) attempt(ctx workflow.Context, task string, mode protocol.AttemptMode, fresh bool) (ledger.State, error) {
	began, followers := j.server.Entry(task).Last.StartedAt, j.server.Entry(task).Last.Batch
	outcome, err := j.callScript(ctx, task, mode, fresh)
	if temporal.IsCanceledError(err) && !j.dismissed {
		outcome, err = j.callScript(wf.Uncancellable(ctx), task, protocol.StopAttempt, false)
	}
	if failure.KindOf(err) == failure.ScriptFailed {
		outcome, err = failure.DetailOf[ledger.Outcome](err), nil
	}
	if err == nil {
		operation, state := j.server.Entry(task).Last.Operation, j.server.EndAttempt(task, outcome, j.cause(ctx))
		j.keepOldVerdict(task)
		j.timeTask(ctx, task, operation, state, cmp.Or(j.server.Entry(task).Last.EndedAt, workflow.Now(ctx)).Sub(began))
		j.hearSequels(ctx, outcome.BatchResults)
		if outcome.Succeeded() && j.isNodeTask(task) {
			j.enrolled(ctx, operation)
		}
		if outcome.Kind == ledger.FolderLost {
			return state, j.settleLostFollowers(ctx, followers)
		}
		return state, nil
	}
	if !j.dismissed {
		j.server.MarkOutcomeUnknown(task, failure.Message(err), j.cause(ctx))
		j.noteLostContact()
	}
	return ledger.Unknown, err
}

func (j *job) callScript(ctx workflow.Context, task string, mode protocol.AttemptMode, fresh bool) (outcome ledger.Outcome, err error) {
	entry, p := j.server.Entry(task), j.sshPatience()
	summary := fmt.Sprintf("%s %s on %s", entry.Last.Operation, task, j.server.Name)
	if mode == protocol.StopAttempt {
		summary, p.Timeout = fmt.Sprintf("stop %s on %s", task, j.server.Name), min(p.Timeout, wf.BriefTimeout)
	} else if entry.Last.Number > 1 {
		summary += fmt.Sprintf(" (attempt %d)", entry.Last.Number)
	}
	o := wf.Options(summary)
	// The host enforces the task's timeout. This one only has to be longer.
	o.StartToCloseTimeout = 31 * 24 * time.Hour
	var enrolment *protocol.JoinConfig
	if j.isNodeTask(task) {
		enrolment = j.JoinConfig
	}
	// Taking a host over from another state runs every task, whatever markers that state has left.
	takesOver := j.Run.Force && j.Run.Operation == cluster.Apply
	// The worker's folder for local tasks is made on demand, and its markers outlive their servers.
	onHost := j.VerifiesTasks && !entry.Last.Local
	err = p.Retry(ctx, func() error {
		if j.server.Entry(task).Last.SeenOnHost && mode == protocol.StartAttempt {
			mode = protocol.AttachAttempt
		}
		outcome, err = wf.Execute(ctx, o, protocol.RunScript, protocol.Attempt{
			TaskRef: j.taskRef(task, entry.Last.Operation), Mode: mode, ID: entry.Last.ID, Outputs: entry.Outputs,
			PublicIP: j.server.PublicIP, PrivateIP: j.server.PrivateIP, Keep: j.Run.Keep, Debug: j.Run.Debug,
			JoinConfig: enrolment, Target: j.server.AttemptTarget(entry.Last.Local),
			Batch: entry.Last.Batch, Fresh: fresh, RunWorkflowID: j.Run.WorkflowID, Mark: j.Run.Mark,
			SeenOnHost: j.server.Entry(task).Last.SeenOnHost, AttemptsDirPrepared: onHost,
			ChecksMarker: onHost && !takesOver, Repeat: entry.Repeat, Installed: entry.State == ledger.Completed,
			Facts: entry.Last.Facts,
		})
		fresh = false
		if failure.KindOf(err) == failure.Unreachable && failure.DetailOf[failure.Hint](err).SeenOnHost {
			j.server.Find(task).Last.SeenOnHost = true
		}
		return err
	})
	return outcome, err
}
