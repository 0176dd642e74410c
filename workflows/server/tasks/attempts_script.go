package tasks

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/protocol/metricname"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// scriptActivityTimeout only has to be longer than any task's own timeout, which the host enforces.
const scriptActivityTimeout = 31 * 24 * time.Hour

// scriptCall says what to do about a task's open attempt.
type scriptCall struct {
	task string
	mode protocol.AttemptMode
	// fresh is true for the first call after the attempt was opened, when the host cannot have seen it yet.
	fresh bool
}

// finish waits for the end of a task's open attempt, and records it. It returns an error if the outcome is unknown.
// If the run is cancelled meanwhile, it stops the script. A superseded job leaves the script to the next job.
func (a *attempts) finish(ctx workflow.Context, call scriptCall) (ledger.State, error) {
	opened := a.ledger.Entry(call.task).Last

	outcome, err := a.callScript(ctx, call)
	if temporal.IsCanceledError(err) && !a.env.IsSuperseded() {
		stop := scriptCall{task: call.task, mode: protocol.StopAttempt}
		outcome, err = a.callScript(wf.Uncancellable(ctx), stop)
	}

	switch {
	case failure.KindOf(err) == failure.ScriptFailed:
		// A script that fails is an error of the activity, and that error carries the outcome.
		outcome = failure.DetailOf[ledger.Outcome](err)
	case err != nil:
		if !a.env.IsSuperseded() {
			a.ledger.MarkOutcomeUnknown(call.task, failure.Message(err), a.env.Cause(ctx))
			a.connection.OnLost()
		}
		return ledger.Unknown, err
	}

	state := a.close(ctx, call.task, opened, outcome)
	if outcome.Kind == ledger.FolderLost {
		return state, a.finishLostBatch(ctx, opened.Batch)
	}
	return state, nil
}

// close records an attempt's outcome, and runs the After hook.
func (a *attempts) close(
	ctx workflow.Context, task string, opened ledger.Attempt, outcome ledger.Outcome,
) ledger.State {
	state := a.ledger.EndAttempt(task, outcome, a.env.Cause(ctx))
	a.planner.clearIncompleteInOldHistory(task)

	// A successful delete removes the task's entry, and the time of its end with it.
	endedAt := cmp.Or(a.ledger.Entry(task).Last.EndedAt, workflow.Now(ctx))
	a.recordDuration(ctx, task, opened.Operation, state, endedAt.Sub(opened.StartedAt))
	a.recordBatchResults(ctx, outcome.BatchResults)

	if outcome.Succeeded() && a.hasHooks(task) {
		a.hooks.After(ctx, opened.Operation)
	}
	return state
}

// callScript runs the RunScript activity, and runs it again while the host cannot be reached.
func (a *attempts) callScript(ctx workflow.Context, call scriptCall) (ledger.Outcome, error) {
	entry := a.ledger.Entry(call.task)

	options := wf.Options(a.summary(call, entry.Last))
	options.StartToCloseTimeout = scriptActivityTimeout
	retry := a.connection.RetryPolicy()
	if call.mode == protocol.StopAttempt {
		retry = jobenv.Briefly(retry)
	}

	var outcome ledger.Outcome
	err := retry.Retry(ctx, func() error {
		var err error
		outcome, err = wf.Execute(ctx, options, protocol.RunScript, a.request(call, entry))
		call.fresh = false

		// The connection may have been cut after the script had started.
		if failure.KindOf(err) == failure.Unreachable && failure.DetailOf[failure.Hint](err).SeenOnHost {
			a.ledger.Find(call.task).Last.SeenOnHost = true
		}
		return err
	})
	return outcome, err
}

func (a *attempts) summary(call scriptCall, attempt ledger.Attempt) string {
	if call.mode == protocol.StopAttempt {
		return fmt.Sprintf("stop %s on %s", call.task, a.env.Server)
	}

	summary := fmt.Sprintf("%s %s on %s", attempt.Operation, call.task, a.env.Server)
	if attempt.Number > 1 {
		summary += fmt.Sprintf(" (attempt %d)", attempt.Number)
	}
	return summary
}

// request returns the input of RunScript for an entry's open attempt.
func (a *attempts) request(call scriptCall, entry ledger.Entry) protocol.Attempt {
	run := a.env.Run
	request := a.connection.NewAttempt(call.task, entry.Last.Local)
	request.TaskRef = a.planner.taskRef(call.task, entry.Last.Operation)
	request.PublicIP, request.PrivateIP = a.env.Addresses()
	request.RunWorkflowID = run.WorkflowID
	request.StateMark = run.StateMark
	request.Keep = run.Keep
	request.Debug = run.Debug

	request.ID = entry.Last.ID
	request.Facts = entry.Last.Facts
	request.Batch = entry.Last.Batch
	request.Outputs = entry.Outputs
	request.Repeat = entry.Repeat
	request.Installed = entry.State == ledger.Completed

	// An attempt that the host is known to have started is only ever attached to, even if its folder has gone.
	request.Mode = call.mode
	request.Fresh = call.fresh
	request.SeenOnHost = a.ledger.Entry(call.task).Last.SeenOnHost
	if request.SeenOnHost && call.mode == protocol.StartAttempt {
		request.Mode = protocol.AttachAttempt
	}

	// The worker's folder for local tasks is created on demand, and its markers outlive their servers. So only a
	// host's folder and markers prove anything.
	request.AttemptsDirPrepared = a.inputs.VerifiesTasks && !entry.Last.Local
	// A forced apply takes a host from another state, and runs every task whatever markers that state has left.
	request.ChecksMarker = request.AttemptsDirPrepared && !a.env.IsForced(cluster.Apply)
	return request
}

func (a *attempts) recordDuration(
	ctx workflow.Context, task string, operation op.Op, state ledger.State, duration time.Duration,
) {
	metrics := wf.Metrics(ctx, a.env.Cluster, "task", task, "operation", string(operation), "state", string(state))
	metrics.Timer(metricname.TaskDuration).Record(duration)
}
