package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/protocol"
)

// settle reads the outcomes that an earlier run left open, before anything new starts beside them.
func (j *job) settle(ctx workflow.Context, mode protocol.AttemptMode) error {
	for _, entry := range slices.Clone(j.server.Entries) {
		if !entry.Open() {
			continue
		}
		state, err := j.attempt(ctx, entry.Task, mode)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(j.Steps, func(step dag.Step) bool { return step.Task == entry.Task })
		if i < 0 {
			continue
		}
		if state == ledger.Completed && entry.Last.Operation == op.Delete && j.Steps[i].Operation == op.Delete {
			j.Statuses[i] = dag.Completed
			continue
		}
		// A delete has taken the entry along, and this run may be about to install the task again.
		j.trackTasks(ctx)
		if j.decide(i); j.Statuses[i] == dag.Skipped && state == ledger.Completed {
			j.Statuses[i] = dag.Completed
		}
	}
	return nil
}

// attempt sees a task's open attempt to its end, and records that. It returns an error if the end is unknown.
func (j *job) attempt(ctx workflow.Context, task string, mode protocol.AttemptMode) (ledger.State, error) {
	began := j.server.Entry(task).Last.StartedAt
	outcome, err := j.callScript(ctx, task, mode)
	if temporal.IsCanceledError(err) && !j.dismissed {
		outcome, err = j.callScript(uncancellable(ctx), task, protocol.StopAttempt)
	}
	if protocol.KindOf(err) == protocol.ScriptFailed {
		outcome, err = protocol.DetailOf[ledger.Outcome](err), nil
	}
	if err == nil {
		operation, state := j.server.Entry(task).Last.Operation, j.server.End(task, outcome, j.cause(ctx))
		meter(ctx, j.server.Cluster, "task", task, "operation", string(operation), "state", string(state)).Timer(protocol.TaskTimeMetric).Record(workflow.Now(ctx).Sub(began))
		if state == ledger.Completed && j.isNodeTask(task) {
			j.enrolled(ctx, operation)
		}
		return state, nil
	}
	if !j.dismissed {
		j.server.Lose(task, protocol.Message(err), j.cause(ctx))
		j.noteLostContact()
	}
	return ledger.Unknown, err
}

func (j *job) callScript(ctx workflow.Context, task string, mode protocol.AttemptMode) (outcome ledger.Outcome, err error) {
	entry, p := j.server.Entry(task), j.sshPatience()
	summary := fmt.Sprintf("%s %s on %s", entry.Last.Operation, task, j.server.Name)
	if mode == protocol.StopAttempt {
		summary, p.limit = fmt.Sprintf("stop %s on %s", task, j.server.Name), min(p.limit, briefTimeout)
	} else if entry.Last.Number > 1 {
		summary += fmt.Sprintf(" (attempt %d)", entry.Last.Number)
	}
	o := change(summary)
	// The host enforces the task's timeout. This one only has to be longer.
	o.StartToCloseTimeout = 31 * 24 * time.Hour
	var enrolment *protocol.Enrolment
	if j.isNodeTask(task) {
		enrolment = j.Enrolment
	}
	err = p.repeat(ctx, func() error {
		if j.server.Entry(task).Last.SeenOnHost && mode == protocol.StartAttempt {
			mode = protocol.FollowAttempt
		}
		outcome, err = call(ctx, o, protocol.RunScript, protocol.Attempt{
			TaskRef: j.taskRef(task, entry.Last.Operation), Mode: mode, ID: entry.Last.ID, Outputs: entry.Outputs,
			PublicIP: j.server.PublicIP, PrivateIP: j.server.PrivateIP, Keep: j.Run.Keep, Debug: j.Run.Debug,
			Enrolment: enrolment, Target: j.server.TargetOf(entry.Last.Local),
		})
		if protocol.KindOf(err) == protocol.Unreachable && protocol.DetailOf[protocol.Hint](err).SeenOnHost {
			j.server.Find(task).Last.SeenOnHost = true
		}
		return err
	})
	return outcome, err
}
