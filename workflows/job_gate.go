package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/gate"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

// decide puts a waiting step through the gate, unless an earlier run has left it open, or it must be probed first.
func (j *job) decide(i int) {
	step := j.Steps[i]
	entry := j.server.Entry(step.Task)
	if j.LeftOut && step.Operation != op.Delete {
		step.Operation = ""
	}
	if j.Statuses[i] != dag.Waiting || entry.Open() && step.Operation != "" || entry.Doubted() && step.Operation == op.Install {
		return
	}
	if step.Operation == op.Install {
		j.server.Unblock(step.Task)
	}
	decision := gate.Decide(step, entry, j.Run.Force && j.Run.Operation == cluster.Task)
	if j.LeftOut {
		j.Statuses[i], j.Efforts[i].Op = decision.Status, decision.Op
		return
	}
	j.follow(i, decision)
}

func (j *job) follow(i int, decision gate.Decision) {
	step := j.Steps[i]
	j.Statuses[i], j.Efforts[i].Op = decision.Status, decision.Op
	if entry := j.server.Find(step.Task); entry != nil && step.Operation == op.Install && entry.State == ledger.Completed && decision != (gate.Decision{Status: dag.Waiting}) {
		entry.Outdated = decision.Status != dag.Skipped
	}
}

// compare finds out whether a completed task's inputs have changed.
func (j *job) compare(ctx workflow.Context, i int) {
	step := j.Steps[i]
	if j.server.Entry(step.Task).Doubted() {
		j.reprobe(ctx, i)
		return
	}
	inputs, err := j.inputs(ctx, step, op.Install)
	switch {
	case ctx.Err() != nil:
		j.Statuses[i] = dag.Waiting
	// With no hash to compare, as after a recovery, a lost output is no news.
	case protocol.KindOf(err) == protocol.Refused && j.server.Entry(step.Task).Inputs == "":
		j.follow(i, gate.Decision{Status: dag.Skipped})
	case err != nil:
		j.Efforts[i].Reason = text.Line(protocol.Message(err), ledger.MaxReason)
		j.giveUp(i)
	default:
		decision := gate.Compare(step, j.server.Entry(step.Task), inputs)
		if decision.Status == dag.Skipped {
			j.server.Find(step.Task).Inputs = inputs
		}
		j.follow(i, decision)
	}
}

func (j *job) inputs(ctx workflow.Context, step dag.Step, operation op.Op) (digest.Digest, error) {
	query := protocol.InputQuery{TaskRef: j.taskRef(step.Task, operation), HashKey: j.Run.HashKey}
	inputs, err := call(ctx, change("hash the inputs of "+step.Task), protocol.ResolveInputs, query)
	return inputs.Hash, err
}

func (j *job) taskRef(task string, operation op.Op) protocol.TaskRef {
	return protocol.TaskRef{
		Cluster: j.server.Cluster, Server: j.server.Name, Task: task, Op: operation,
		Origin: j.server.Entry(task).Origin, Plan: j.Run.Plan, Index: j.Index, Nonce: j.Run.Nonce,
	}
}

// block ends the steps whose dependencies will not complete. One that was only to be compared stays as it is.
func (j *job) block(ctx workflow.Context) {
	for blocks := j.board().Blocks(); len(blocks) > 0; blocks = j.board().Blocks() {
		i, reason := blocks[0].Step, blocks[0].Reason
		if j.Efforts[i].Op == "" && j.server.Entry(j.Steps[i].Task).State == ledger.Completed {
			j.Statuses[i] = dag.Skipped
			continue
		}
		j.Statuses[i], j.Efforts[i].Reason = dag.Blocked, text.Line(reason, ledger.MaxReason)
		j.server.Block(j.Steps[i].Task, reason, j.Efforts[i].Op == op.Install, j.cause(ctx))
	}
}
