// Package converge holds the Converge workflow, which labels a cluster's Kubernetes nodes and then waits for each
// readiness gate in turn. A run starts it as a child, and forwards pause, resume and cancel to it.
//
// Start with Workflow. The decisions are made by the StateMachine in internal/model/kubernetes/converge. This package
// only runs the activities that the state machine asks for (steps.go), and obeys the run's commands (commands.go).
package converge

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	// notConverged is the kind of the workflow's failure, whose detail is the report. It is a stored format.
	notConverged failure.Kind = "NotConverged"

	maxErrorLength = 1000
)

// Workflow returns the report of a convergence that has passed. If the convergence fails or is cancelled, so that the
// workflow fails, the report is the detail of its error.
//
// The deadlines are part of the state, so they hold across the loss of a worker and across continue-as-new.
func Workflow(cancellable workflow.Context, input protocol.ConvergeInput) (converge.Report, error) {
	// A cancel request ends the convergence like the cancel command, so that there is still a report.
	ctx := wf.Uncancellable(cancellable)

	machine := &input.StateMachine
	steps := stepRunner{ref: input.KubeRef, machine: machine}
	commands := listenForCommands(ctx, cancellable, machine, input.Control)
	status := func() (converge.Report, error) { return machine.Report, nil }
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, status); err != nil {
		return machine.Report, err
	}

	attributes := wf.SearchAttributes{Cluster: input.Cluster}
	for !machine.Ended() {
		attributes.Upsert(ctx, string(machine.State))
		commands.receivePending(ctx)

		switch {
		case commands.isCancelled():
			machine.Stop(converge.Cancelled, "cancelled by "+wf.Requester(commands.control.By), workflow.Now(ctx))
		case wf.ShouldContinueAsNew(ctx):
			next := protocol.ConvergeInput{KubeRef: input.KubeRef, StateMachine: *machine, Control: commands.control}
			return machine.Report, workflow.NewContinueAsNewError(ctx, protocol.ConvergeWorkflow, next)
		case commands.control.Paused:
			commands.awaitNext(ctx)
		default:
			if err := commands.runUntilNext(ctx, steps.advance); err != nil {
				machine.Stop(converge.Failed, text.Line(failure.Message(err), maxErrorLength), workflow.Now(ctx))
			}
		}
	}

	attributes.Upsert(ctx, string(machine.State))
	if machine.State != converge.Passed {
		return machine.Report, failure.Detailed(notConverged, machine.Error, machine.Report)
	}
	return machine.Report, nil
}
