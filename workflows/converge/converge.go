package converge

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// convergence is one wait for a Kubernetes cluster to serve.
type convergence struct {
	ref protocol.KubeRef
	converge.StateMachine
	control protocol.Control
	inbox   workflow.ReceiveChannel
	// interrupt ends the step at hand, when a command comes.
	interrupt workflow.CancelFunc
}

// Workflow labels the nodes, then takes the gates in order. Deadlines are in its state, so they outlast any worker.
func Workflow(outer workflow.Context, input protocol.ConvergeInput) (converge.Report, error) {
	ctx := wf.Uncancellable(outer)
	c := &convergence{ref: input.KubeRef, StateMachine: input.StateMachine, control: input.Control, interrupt: func() {}}
	if err := c.listen(ctx, outer); err != nil {
		return c.Report, err
	}
	sign := wf.SearchAttributes{Cluster: input.Cluster}
	for !c.Ended() {
		sign.Upsert(ctx, string(c.State))
		c.hearCommands(ctx)
		switch {
		case c.control.Cancelled || outer.Err() != nil:
			c.Stop(converge.Cancelled, "cancelled by "+wf.Requester(c.control.By), workflow.Now(ctx))
		case wf.ShouldContinueAsNew(ctx):
			return c.Report, workflow.NewContinueAsNewError(ctx, protocol.ConvergeWorkflow, protocol.ConvergeInput{KubeRef: c.ref, StateMachine: c.StateMachine, Control: c.control})
		default:
			c.step(ctx)
		}
	}
	sign.Upsert(ctx, string(c.State))
	if c.State != converge.Passed {
		return c.Report, failure.Detailed("NotConverged", c.Error, c.Report)
	}
	return c.Report, nil
}

func (c *convergence) listen(ctx, outer workflow.Context) error {
	c.inbox = workflow.GetSignalChannel(ctx, protocol.ControlSignal)
	workflow.Go(ctx, func(ctx workflow.Context) {
		for workflow.Await(ctx, func() bool { return c.inbox.Len() > 0 }) == nil {
			c.hearCommands(ctx)
		}
	})
	workflow.Go(ctx, func(ctx workflow.Context) {
		outer.Done().Receive(ctx, nil)
		c.interrupt()
	})
	return workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (converge.Report, error) { return c.Report, nil })
}

func (c *convergence) hearCommands(ctx workflow.Context) {
	for c.inbox.Len() > 0 {
		var control protocol.Control
		if c.inbox.ReceiveAsync(&control) && control.Seq > c.control.Seq {
			c.control = control
			c.interrupt()
		}
	}
	if c.control.Paused {
		c.Pause(workflow.Now(ctx))
	} else {
		c.Resume(workflow.Now(ctx))
	}
}

// step does the next thing, unless a command interrupts it.
func (c *convergence) step(ctx workflow.Context) {
	ctx, c.interrupt = workflow.WithCancel(ctx)
	defer c.interrupt()
	if c.control.Paused {
		ctx.Done().Receive(ctx, nil)
		return
	}
	var err error
	gate := c.CurrentStep(workflow.Now(ctx))
	if gate.Name == converge.LabelsStep {
		err = c.labelNodes(ctx)
	} else {
		err = c.awaitGate(ctx, gate)
	}
	if err != nil && ctx.Err() == nil {
		c.Stop(converge.Failed, text.Line(failure.Message(err), 1000), workflow.Now(ctx))
	}
}

func (c *convergence) log(ctx workflow.Context, gate *converge.Gate) {
	left := text.Duration(max(0, gate.Deadline.Sub(workflow.Now(ctx))))
	workflow.GetLogger(ctx).Info("gate", "name", gate.Name, "state", gate.State, "reason", gate.Reason, "left", left.String())
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("`%s` is %s: %s", gate.Name, gate.State, gate.Reason))
}
