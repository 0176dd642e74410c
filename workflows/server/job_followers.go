package server

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const maxFollowers = 15

// isPlain reports whether a step is a first install that needs nothing of the workflow but its start.
func (j *job) isPlain(i int) bool {
	step := j.Steps[i]
	return j.StepStates[i].Op == op.Install && j.StepStates[i].Failures == 0 && !j.rolls(i) && !step.HasInputs && !step.Local && !step.Guarded &&
		!j.isNodeTask(step.Task) && !j.server.Entry(step.Task).HasOpenAttempt()
}

// followers returns the steps that would come after one anyway, if all succeed. Other servers hear of a step at once, so nothing follows one that they wait for.
func (j *job) followers(first int) (followers []ledger.BatchedTask) {
	board := j.board()
	if board.MaxParallel > 1 || !j.isPlain(first) {
		return nil
	}
	board.Statuses = slices.Clone(board.Statuses)
	for last := first; len(followers) < maxFollowers && len(j.Steps[last].ReportsTo) == 0; {
		board.Statuses[last] = dag.Completed
		ready := board.ReadySteps()
		if len(ready) == 0 || !j.isPlain(ready[0]) {
			break
		}
		last = ready[0]
		step := j.Steps[last]
		follower := j.server.NewBatchedTask(step.Task, step.Profile, step.Content, j.Run.Nonce)
		follower.Facts, follower.Repeat = j.facts(step), j.server.Entry(step.Task).IgnoresMarker()
		followers = append(followers, follower)
	}
	return followers
}

// hearSequels gives each follower that has succeeded a line of its own in Temporal Web.
func (j *job) hearSequels(ctx workflow.Context, sequels []ledger.BatchedResult) {
	for _, sequel := range sequels {
		if sequel.Open {
			continue
		}
		summary := fmt.Sprintf("install %s on %s: completed in %s", sequel.Task, j.server.Name, text.Duration(sequel.Duration))
		workflow.SideEffectWithOptions(ctx, workflow.SideEffectOptions{Summary: summary}, func(workflow.Context) any { return sequel })
		j.timeTask(ctx, sequel.Task, op.Install, ledger.Completed, sequel.Duration)
	}
}

// settleLostFollowers reads what is left of the followers of an attempt whose folder has vanished.
func (j *job) settleLostFollowers(ctx workflow.Context, followers []ledger.BatchedTask) error {
	for _, follower := range followers {
		if j.server.Entry(follower.Task).HasOpenAttempt() {
			if _, err := j.attempt(ctx, follower.Task, protocol.AttachAttempt, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// passOn completes the steps that have followed another, and returns the one that is still open, or -1.
func (j *job) passOn(followers []ledger.BatchedTask) (open int) {
	open = -1
	for _, follower := range followers {
		i := slices.IndexFunc(j.Steps, func(step dag.Step) bool { return step.Task == follower.Task })
		entry := j.server.Entry(follower.Task)
		switch {
		case entry.Last.ID != follower.AttemptID():
		case entry.HasOpenAttempt():
			open, j.Statuses[i] = i, dag.Active
		default:
			j.Statuses[i] = dag.Completed
		}
	}
	return open
}

func (j *job) timeTask(ctx workflow.Context, task string, operation op.Op, state ledger.State, took time.Duration) {
	wf.Metrics(ctx, j.server.Cluster, "task", task, "operation", string(operation), "state", string(state)).Timer(protocol.TaskDurationMetric).Record(took)
}
