package converge

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// Even the steps that only read use the queue for changes, so that looking at an interrupted run does not decide its gates.

func (c *convergence) labelNodes(ctx workflow.Context) error {
	compared, err := wf.Execute(ctx, wf.Options("label the nodes"), protocol.RepairNodeLabels, protocol.NodeLabelsRequest{KubeRef: c.ref, Repair: !c.DryRun})
	if err != nil {
		return err
	}
	c.RecordLabels(compared.LabelDrift, workflow.Now(ctx))
	c.log(ctx, c.Labels)
	if c.Labels.State != converge.Running {
		return nil
	}
	return workflow.NewTimerWithOptions(ctx, c.LabelsRetryDelay(workflow.Now(ctx)), workflow.TimerOptions{Summary: "wait for the Kubernetes API"}).Get(ctx, nil)
}

// awaitGate is one turn of a gate's wait. The activity polls, and comes back only with news or when something falls due.
func (c *convergence) awaitGate(ctx workflow.Context, gate *converge.Gate) error {
	watch := c.NextWatch(workflow.Now(ctx))
	options := wf.Options("watch the " + string(gate.Name) + " gate")
	options.StartToCloseTimeout = time.Duration(watch.Duration) + time.Hour
	sighting, err := wf.Execute(ctx, options, protocol.WatchGate, protocol.WatchGateRequest{KubeRef: c.ref, Watch: watch})
	if err != nil || ctx.Err() != nil {
		return err
	}
	c.RecordObservation(sighting, workflow.Now(ctx))
	c.log(ctx, gate)
	for _, remedy := range c.DueHeals(workflow.Now(ctx)) {
		if c.MayHeal() && ctx.Err() == nil {
			c.heal(ctx, gate.Name, remedy)
		}
	}
	return nil
}

// heal is seen through once it has begun, so that it is recorded.
func (c *convergence) heal(ctx workflow.Context, gate converge.GateName, remedy converge.HealProposal) {
	result, err := wf.Execute(ctx, wf.WaitForCancelOptions(text.Line(fmt.Sprint("heal: ", remedy), 200)), protocol.Heal, protocol.HealRequest{KubeRef: c.ref, HealProposal: remedy})
	switch {
	case temporal.IsCanceledError(err):
		return
	case temporal.IsTimeoutError(err):
		result = converge.HealResult{Outcome: converge.HealUnknown, Detail: "its worker was lost"}
	case err != nil:
		result = converge.HealResult{Outcome: converge.HealFailed, Detail: failure.Message(err)}
	}
	before := len(c.Heals)
	c.RecordHeal(gate, remedy, result, workflow.Now(ctx))
	if len(c.Heals) > before {
		c.announceHeal(ctx, remedy, result)
	}
}
