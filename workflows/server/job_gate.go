package server

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// decide puts a waiting step through the gate, unless an earlier run has left it open, or it must be probed first.
func (j *job) decide(i int) {
	step := j.Steps[i]
	entry := j.server.Entry(step.Task)
	if j.Excluded && step.Operation != op.Delete {
		step.Operation = ""
	}
	if j.Statuses[i] != dag.Waiting || entry.HasOpenAttempt() && step.Operation != "" {
		return
	}
	if j.needsProbe(step) {
		j.StepStates[i].Op = ""
		return
	}
	if step.Operation == op.Install {
		j.server.Unblock(step.Task)
	}
	decision := j.judge(step, entry)
	if j.Excluded {
		j.Statuses[i], j.StepStates[i].Op = decision.Status, decision.Op
		return
	}
	j.follow(i, decision)
}

// needsProbe is also true of any unknown task that --rerun names.
func (j *job) needsProbe(step dag.Step) bool {
	entry := j.server.Entry(step.Task)
	if !j.VerifiesTasks || slices.Contains(j.Changes.Rerun, step.Task) {
		entry.Incomplete = false
	}
	return ledger.NeedsProbe(step, entry)
}

// judge asks the gate about a step, with all that the workflow knows by itself.
func (j *job) judge(step dag.Step, entry ledger.Entry) ledger.Decision {
	entry.Incomplete = entry.Incomplete && j.VerifiesTasks
	if len(ledger.ChangedFacts(step, entry, j.facts(step))) > 0 {
		return ledger.DecideChanged(step)
	}
	return ledger.Decide(step, entry, j.Run.Force && j.Run.Operation == cluster.Task)
}

// facts returns those that a step would read now.
func (j *job) facts(step dag.Step) facts.Snapshot {
	values := facts.Values{
		Task: step.Task, Profile: step.Profile, ParamTypes: step.ParamTypes, Servers: j.ServersHash,
		Host: j.server.Host, PublicIP: j.server.PublicIP, PrivateIP: j.server.PrivateIP,
	}
	return values.Snapshot(step.Reads)
}

func (j *job) follow(i int, decision ledger.Decision) {
	step := j.Steps[i]
	j.Statuses[i], j.StepStates[i].Op = decision.Status, decision.Op
	entry := j.server.Find(step.Task)
	undecided := decision == ledger.Decision{Status: dag.Waiting}
	if entry == nil || step.Operation != op.Install || entry.State != ledger.Completed || undecided {
		return
	}
	entry.Outdated = decision.Status != dag.Skipped
	if !entry.Outdated && !step.IgnoresChanges {
		entry.Facts = j.facts(step)
	}
	if decision.Status == dag.Outdated && entry.Incomplete {
		j.StepStates[i].Reason = ledger.ExplainIncomplete(j.server.Name, step.Task)
	}
	j.keepOldVerdict(step.Task)
}

// keepOldVerdict keeps the replay of an older job from making a task look changed that the job took to be current.
func (j *job) keepOldVerdict(task string) {
	entry := j.server.Find(task)
	if entry != nil && !j.VerifiesTasks && !entry.Outdated {
		entry.Incomplete = false
	}
}

// compare finds out whether a completed task's inputs have changed.
func (j *job) compare(ctx workflow.Context, i int) {
	step := j.Steps[i]
	if j.server.Entry(step.Task).IsUnverified() {
		j.reprobe(ctx, i)
		return
	}
	inputs, err := j.compareInputs(ctx, step, op.Install, j.server.Entry(step.Task).Inputs)
	switch {
	case ctx.Err() != nil:
		j.Statuses[i] = dag.Waiting
	// With no hash to compare, as after a recovery, a lost output is no news.
	case failure.KindOf(err) == failure.Permanent && j.server.Entry(step.Task).Inputs == "":
		j.follow(i, ledger.Decision{Status: dag.Skipped})
	case err != nil:
		j.StepStates[i].Reason = text.Line(failure.Message(err), ledger.MaxReason)
		j.giveUp(i)
	default:
		decision := ledger.DecideByInputs(step, j.server.Entry(step.Task), inputs)
		if decision.Status == dag.Skipped {
			j.server.Find(step.Task).Inputs = inputs
		}
		j.follow(i, decision)
	}
}

func (j *job) inputs(ctx workflow.Context, step dag.Step, operation op.Op) (digest.Digest, error) {
	return j.compareInputs(ctx, step, operation, "")
}

// compareInputs returns a hash that equals installed if the step's inputs are the ones that it stands for.
func (j *job) compareInputs(ctx workflow.Context, step dag.Step, operation op.Op, installed digest.Digest) (digest.Digest, error) {
	query := protocol.InputQuery{TaskRef: j.taskRef(step.Task, operation), HashKey: j.Run.HashKey, Installed: installed}
	inputs, err := wf.Execute(ctx, wf.Options("hash the inputs of "+step.Task), protocol.ResolveInputs, query)
	j.server.AddSecretRefs(inputs.SecretRefs...)
	return inputs.Hash, err
}

func (j *job) taskRef(task string, operation op.Op) protocol.TaskRef {
	return protocol.TaskRef{
		Cluster: j.server.Cluster, Server: j.server.Name, Task: task, Op: operation,
		Origin: j.server.Entry(task).Origin, Desired: j.Run.Desired, Index: j.Index, Nonce: j.Run.Nonce,
	}
}

// block ends the steps whose dependencies will not complete. One that was only to be compared stays as it is.
func (j *job) block(ctx workflow.Context) {
	for blocks := j.board().BlockedSteps(); len(blocks) > 0; blocks = j.board().BlockedSteps() {
		i, reason := blocks[0].Step, blocks[0].Reason
		if j.StepStates[i].Op == "" && j.server.Entry(j.Steps[i].Task).State == ledger.Completed {
			j.Statuses[i] = dag.Skipped
			continue
		}
		j.Statuses[i], j.StepStates[i].Reason = dag.Blocked, text.Line(reason, ledger.MaxReason)
		j.server.Block(j.Steps[i].Task, reason, j.StepStates[i].Op == op.Install, j.cause(ctx))
	}
}
