package converge

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/protocol/metricname"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	// lastCheckAllowance is how long a watch may outlast its duration. Its last check can be slow in a large cluster.
	lastCheckAllowance = time.Hour
	maxHealSummary     = 200
)

// stepRunner runs the activities of a convergence, and records their results in the state machine.
//
// Even the activities that only read run on the queue for changes. A command that merely inspects an interrupted run
// does not serve that queue, and so cannot decide the run's gates.
type stepRunner struct {
	ref     protocol.KubeRef
	machine *converge.StateMachine
}

// advance makes one attempt at the current step. That ends the step only if it has passed or timed out.
func (r stepRunner) advance(ctx workflow.Context) error {
	step := r.machine.CurrentStep(workflow.Now(ctx))
	if step.Name == converge.LabelsStep {
		return r.labelNodes(ctx, step)
	}
	return r.watchGate(ctx, step)
}

func (r stepRunner) labelNodes(ctx workflow.Context, step *converge.Gate) error {
	request := protocol.NodeLabelsRequest{KubeRef: r.ref, Repair: !r.machine.DryRun}
	result, err := wf.Execute(ctx, wf.Options("label the nodes"), protocol.RepairNodeLabels, request)
	if err != nil {
		return err
	}
	r.machine.RecordLabels(result.LabelDrift, workflow.Now(ctx))
	showProgress(ctx, step)

	if step.State != converge.Running {
		return nil
	}
	return wf.Sleep(ctx, r.machine.LabelsRetryDelay(workflow.Now(ctx)), "wait for the Kubernetes API")
}

// watchGate runs one watch, which ends when the gate changes or a decision falls due, and then the heals that are due.
func (r stepRunner) watchGate(ctx workflow.Context, gate *converge.Gate) error {
	watch := r.machine.NextWatch(workflow.Now(ctx))
	options := wf.Options("watch the " + string(gate.Name) + " gate")
	options.StartToCloseTimeout = time.Duration(watch.Duration) + lastCheckAllowance

	request := protocol.WatchGateRequest{KubeRef: r.ref, Watch: watch}
	observation, err := wf.Execute(ctx, options, protocol.WatchGate, request)
	// An observation that arrives together with a command is dropped, so that a paused gate is never decided.
	if err != nil || ctx.Err() != nil {
		return err
	}
	r.machine.RecordObservation(observation, workflow.Now(ctx))
	showProgress(ctx, gate)

	for _, proposal := range r.machine.DueHeals(workflow.Now(ctx)) {
		if r.machine.MayHeal() && ctx.Err() == nil {
			r.heal(ctx, gate.Name, proposal)
		}
	}
	return nil
}

// heal waits for its activity even after a command, so that a heal that has been carried out is always recorded.
func (r stepRunner) heal(ctx workflow.Context, gate converge.GateName, proposal converge.HealProposal) {
	options := wf.WaitForCancelOptions(text.Line("heal: "+proposal.String(), maxHealSummary))
	request := protocol.HealRequest{KubeRef: r.ref, HealProposal: proposal}
	result, err := wf.Execute(ctx, options, protocol.Heal, request)
	switch {
	case temporal.IsCanceledError(err):
		return
	case temporal.IsTimeoutError(err):
		result = converge.HealResult{Outcome: converge.HealUnknown, Detail: "its worker was lost"}
	case err != nil:
		result = converge.HealResult{Outcome: converge.HealFailed, Detail: failure.Message(err)}
	}

	recordsBefore := len(r.machine.Heals)
	r.machine.RecordHeal(gate, proposal, result, workflow.Now(ctx))
	if len(r.machine.Heals) > recordsBefore {
		r.emitHeal(ctx, proposal, result)
	}
}

// emitHeal counts a heal and emits its event. Heals are rare, so it does not first ask whether there are any sinks.
func (r stepRunner) emitHeal(ctx workflow.Context, proposal converge.HealProposal, result converge.HealResult) {
	action := string(proposal.Action)
	outcome := string(result.Outcome)
	wf.Metrics(ctx, r.ref.Cluster, "action", action, "outcome", outcome).Counter(metricname.Heals).Inc(1)

	events.Emit(ctx, protocol.EventBatch{
		Cluster:     r.ref.Cluster,
		Desired:     r.ref.Desired,
		Credentials: r.ref.Credentials,
		Events: []protocol.Event{{
			Kind:      "heal",
			State:     outcome,
			Run:       r.machine.Run,
			Operation: action,
			Target:    proposal.Target.String(),
			Detail:    cmp.Or(result.Detail, proposal.Reason),
		}},
	})
}

// showProgress writes a step's state to the worker's log and to Temporal Web.
func showProgress(ctx workflow.Context, step *converge.Gate) {
	timeLeft := text.Duration(max(0, step.Deadline.Sub(workflow.Now(ctx))))
	workflow.GetLogger(ctx).Info("gate",
		"name", step.Name, "state", step.State, "reason", step.Reason, "left", timeLeft.String())
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("`%s` is %s: %s", step.Name, step.State, step.Reason))
}
