package tasks

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// resolve decides an undecided step whose dependencies are complete.
func (p *Planner) resolve(ctx workflow.Context, i int) {
	if p.ledger.Entry(p.steps.list[i].Task).IsUnverified() {
		p.resolveByProbe(ctx, i)
	} else {
		p.resolveByInputs(ctx, i)
	}
}

// resolveByProbe decides about a task whose state is unknown. An outage or a lost database is no reason to install
// something again, so if the probe does not pass, that takes --rerun with the task's name.
func (p *Planner) resolveByProbe(ctx workflow.Context, i int) {
	step := p.steps.list[i]
	result := p.probe(ctx, step.Task)

	switch {
	case ctx.Err() != nil:
		p.steps.setStatus(i, dag.Waiting)
	case result.Readiness == ledger.Ready:
		p.ledger.RecordProbe(step.Task, result, false, p.env.Cause(ctx))
		if p.inputs.VerifiesTasks {
			// A missing marker may be why the state was unknown, and would make it unknown again.
			p.markers.update(ctx, step.Task)
		}
		p.recordDecision(i, p.evaluate(step, p.ledger.Entry(step.Task)))
	case p.isRerunAllowed(step.Task):
		p.recordDecision(i, ledger.Decision{Status: dag.Waiting, Op: op.Install})
	default:
		reason := text.Line(cmp.Or(result.Reason, p.ledger.Entry(step.Task).Reason), ledger.MaxReason/2)
		p.steps.setStatus(i, dag.Unknown)
		p.steps.state(i).Reason = reason + "; to install it again, use apply --rerun " + step.Task
	}
}

// probe runs a task's probe. If that cannot be done, the task's readiness is unknown.
func (p *Planner) probe(ctx workflow.Context, task string) ledger.ProbeResult {
	request := protocol.ProbeTaskRequest{
		KubeRef: protocol.KubeRef{
			Cluster:     p.env.Cluster,
			Desired:     p.env.Run.Desired,
			Credentials: p.env.Run.Credentials,
		},
		Server: p.env.Server,
		Task:   task,
		Nonce:  p.env.Run.Nonce,
	}
	options := wf.Options("probe " + task + " on " + p.env.Server)
	options.StartToCloseTimeout = protocol.SyncTimeout

	result, err := wf.Execute(ctx, options, protocol.ProbeTask, request)
	if err != nil {
		return ledger.ReadinessUnknown.Because(failure.Message(err))
	}
	return result
}

// resolveByInputs finds out whether an installed task's inputs, such as secrets and other tasks' outputs, have changed.
func (p *Planner) resolveByInputs(ctx workflow.Context, i int) {
	step := p.steps.list[i]
	hash, err := p.hashInputs(ctx, step.Task, op.Install, p.ledger.Entry(step.Task).Inputs)
	entry := p.ledger.Entry(step.Task)

	switch {
	case ctx.Err() != nil:
		p.steps.setStatus(i, dag.Waiting)
	case failure.KindOf(err) == failure.Permanent && entry.Inputs == "":
		// There is no hash to compare with, as after a recovery. So a missing output is no sign of a change.
		p.recordDecision(i, ledger.Decision{Status: dag.Skipped})
	case err != nil:
		p.steps.state(i).Reason = text.Line(failure.Message(err), ledger.MaxReason)
		p.steps.fail(i)
	default:
		decision := ledger.DecideByInputs(step, entry, hash)
		if decision.Status == dag.Skipped {
			p.ledger.Find(step.Task).Inputs = hash
		}
		p.recordDecision(i, decision)
	}
}

// hashInputs returns the hash of a task's inputs. If installed is given, and stands for these same inputs, the result
// equals it. The secrets among the inputs are recorded in the ledger, so that they are masked in the server's logs.
func (p *Planner) hashInputs(
	ctx workflow.Context, task string, operation op.Op, installed digest.Digest,
) (digest.Digest, error) {
	query := protocol.InputQuery{
		TaskRef:   p.taskRef(task, operation),
		HashKey:   p.env.Run.HashKey,
		Installed: installed,
	}
	inputs, err := wf.Execute(ctx, wf.Options("hash the inputs of "+task), protocol.ResolveInputs, query)
	p.ledger.AddSecretRefs(inputs.SecretRefs...)
	return inputs.Hash, err
}

// taskRef returns the reference by which an activity finds a task's files and parameters.
func (p *Planner) taskRef(task string, operation op.Op) protocol.TaskRef {
	return protocol.TaskRef{
		Cluster: p.env.Cluster,
		Server:  p.env.Server,
		Task:    task,
		Op:      operation,
		Origin:  p.ledger.Entry(task).Origin,
		Desired: p.env.Run.Desired,
		Index:   p.inputs.ServerIndex,
		Nonce:   p.env.Run.Nonce,
	}
}
