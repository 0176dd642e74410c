package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

func (j *job) board() dag.Board {
	return dag.Board{Steps: j.Steps, Statuses: j.Statuses, Verdicts: j.Verdicts, Slots: j.server.Host.ParallelTasks}
}

// runSteps runs the server's DAG until nothing more can run.
func (j *job) runSteps(ctx workflow.Context) error {
	steps := workflow.NewWaitGroup(ctx)
	start := func(i int) {
		j.Statuses[i] = dag.Active
		steps.Go(ctx, func(ctx workflow.Context) { j.runStep(ctx, i) })
	}
	for i, status := range j.Statuses {
		if status == dag.Active {
			start(i)
		}
	}
	for ctx.Err() == nil && j.Stopped == "" {
		j.block(ctx)
		if !slices.ContainsFunc(j.Statuses, func(s dag.Status) bool { return !s.Final() }) {
			break
		}
		if !j.Control.Paused {
			for _, i := range j.board().Ready() {
				start(i)
			}
		}
		j.explainWait()
		statuses, verdicts, commands := slices.Clone(j.Statuses), len(j.Verdicts), j.Control.Seq
		// Only a halt ends the wait with an error, and the loop looks for that.
		_ = workflow.Await(ctx, func() bool {
			return j.Stopped != "" || len(j.Verdicts) != verdicts || j.Control.Seq != commands || !slices.Equal(j.Statuses, statuses)
		})
	}
	steps.Wait(uncancellable(ctx))
	if ctx.Err() != nil {
		j.Stopped = cmp.Or(j.Stopped, "the run was cancelled")
	}
	return nil
}

func (j *job) block(ctx workflow.Context) {
	for _, block := range j.board().Blocks() {
		j.Statuses[block.Step] = dag.Blocked
		j.server.Mark(j.Steps[block.Step].Task, ledger.Blocked, block.Reason, j.cause(ctx))
	}
}

func (j *job) explainWait() {
	barrier, barred := j.board().Pending()
	switch paused := slices.Index(j.Statuses, dag.Paused); {
	case paused >= 0:
		j.WaitingFor = fmt.Sprintf("slipway resume (%s failed, and its on_error is pause)", j.Steps[paused].Task)
	case slices.Contains(j.Statuses, dag.Active):
	case j.Control.Paused:
		j.WaitingFor = fmt.Sprintf("slipway resume (paused by %s)", j.Control.By)
	case barred:
		j.WaitingFor = j.Barriers[barrier]
	}
}

// runStep makes attempts at one step until it has a final status, or pauses the server.
func (j *job) runStep(ctx workflow.Context, i int) {
	step := j.Steps[i]
	for {
		if !j.server.Find(step.Task).Open() {
			if !j.awaitTurn(ctx, i) {
				j.Statuses[i] = j.statusWhenCutShort(i)
				return
			}
			j.server.Start(step.Task, step.Content, j.Run.Nonce, j.cause(ctx))
		}
		err := j.attempt(ctx, step.Task, protocol.StartAttempt)
		switch state := j.server.Find(step.Task).State; {
		case j.dismissed:
			return
		case err != nil:
			j.Statuses[i], j.Stopped = dag.Unknown, cmp.Or(j.Stopped, "the host was lost during "+step.Task)
			return
		case state == ledger.Completed:
			j.Statuses[i] = dag.Completed
			return
		case state == ledger.Failed:
			if j.Failures[i]++; j.Failures[i] > step.Retries && ctx.Err() == nil {
				j.giveUp(i)
				return
			}
		}
	}
}

// awaitTurn sits out the backoff and any pause, and reports whether the next attempt may start.
func (j *job) awaitTurn(ctx workflow.Context, i int) bool {
	if step := j.Steps[i]; j.Failures[i] > 0 && ctx.Err() == nil {
		delay := step.Backoff(j.Failures[i])
		j.WaitingFor = fmt.Sprintf("retry %d of %d of %s, in %s", j.Failures[i], step.Retries, step.Task, text.Duration(delay))
		if workflow.NewTimerWithOptions(ctx, delay, workflow.TimerOptions{Summary: j.WaitingFor}).Get(ctx, nil) != nil {
			return false
		}
	}
	j.WaitingFor = ""
	return j.awaitUnpaused(ctx) == nil && j.Stopped == ""
}

func (j *job) statusWhenCutShort(i int) dag.Status {
	if j.Failures[i] > 0 {
		return dag.Failed
	}
	return dag.NotRun
}

func (j *job) giveUp(i int) {
	j.Statuses[i] = dag.Failed
	switch step := j.Steps[i]; step.OnError {
	case dag.Stop:
		j.Stopped = cmp.Or(j.Stopped, step.Task+" failed, and its on_error is stop")
	case dag.Pause:
		j.Statuses[i] = dag.Paused
	case dag.Continue:
	}
}

// settle reads the outcomes that an earlier run left open, before anything new starts beside them.
func (j *job) settle(ctx workflow.Context, mode protocol.AttemptMode) error {
	for _, entry := range j.server.Entries {
		if !entry.Open() {
			continue
		}
		if err := j.attempt(ctx, entry.Task, mode); err != nil {
			return err
		}
		i := slices.IndexFunc(j.Steps, func(step dag.Step) bool { return step.Task == entry.Task })
		if i >= 0 && j.server.Find(entry.Task).State == ledger.Completed {
			j.Statuses[i] = dag.Completed
		}
	}
	return nil
}

// attempt sees a task's open attempt to its end, and records that. It returns an error if the end is unknown.
func (j *job) attempt(ctx workflow.Context, task string, mode protocol.AttemptMode) error {
	outcome, err := j.callScript(ctx, task, mode)
	if temporal.IsCanceledError(err) && !j.dismissed {
		outcome, err = j.callScript(uncancellable(ctx), task, protocol.StopAttempt)
	}
	if protocol.KindOf(err) == protocol.ScriptFailed {
		outcome, err = protocol.DetailOf[ledger.Outcome](err), nil
	}
	switch {
	case err == nil:
		j.server.End(task, outcome, j.cause(ctx))
	case !j.dismissed:
		j.server.Mark(task, ledger.Unknown, protocol.Message(err), j.cause(ctx))
		j.noteLostContact()
	}
	return err
}

func (j *job) callScript(ctx workflow.Context, task string, mode protocol.AttemptMode) (outcome ledger.Outcome, err error) {
	entry, p := j.server.Find(task), j.sshPatience()
	summary := fmt.Sprintf("%s %s on %s", entry.Operation, task, j.server.Name)
	if mode == protocol.StopAttempt {
		summary, p.limit = fmt.Sprintf("stop %s on %s", task, j.server.Name), min(p.limit, briefTimeout)
	} else if entry.Attempts > 1 {
		summary += fmt.Sprintf(" (attempt %d)", entry.Attempts)
	}
	o := change(summary)
	// The host enforces the task's timeout. This one only has to be longer.
	o.StartToCloseTimeout = 31 * 24 * time.Hour
	err = p.repeat(ctx, func() error {
		if entry.SeenOnHost && mode == protocol.StartAttempt {
			mode = protocol.FollowAttempt
		}
		outcome, err = call(ctx, o, protocol.RunScript, protocol.Attempt{
			Mode: mode, ID: entry.AttemptID, Cluster: j.server.Cluster, Server: j.server.Name, Task: task, Number: entry.Attempts,
			Plan: j.Run.Plan, Index: j.Index, PrivateIP: j.server.PrivateIP, Target: j.server.Target(),
		})
		if protocol.KindOf(err) == protocol.Unreachable && protocol.DetailOf[protocol.Hint](err).SeenOnHost {
			entry.SeenOnHost = true
		}
		return err
	})
	return outcome, err
}
