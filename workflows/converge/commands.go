package converge

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
)

// commandListener receives the run's pause, resume and cancel commands, and Temporal's cancel request.
// Each of them interrupts whatever the workflow is doing, so that its main loop decides again.
type commandListener struct {
	// control is the latest that has been received.
	control protocol.Control

	machine *converge.StateMachine
	signals workflow.ReceiveChannel
	// cancellable is the workflow's own context, which ends with a cancel request.
	cancellable workflow.Context
	// interrupt cancels the work that runUntilNext is running, if there is any.
	interrupt workflow.CancelFunc
}

// listenForCommands starts two coroutines, which run until the workflow ends.
func listenForCommands(
	ctx, cancellable workflow.Context, machine *converge.StateMachine, initial protocol.Control,
) *commandListener {
	l := &commandListener{
		control:     initial,
		machine:     machine,
		signals:     workflow.GetSignalChannel(ctx, protocol.ControlSignal),
		cancellable: cancellable,
		interrupt:   func() {},
	}

	// This coroutine does not block in Receive. That would take a signal out of the channel, where the main loop could
	// not find it before it continues as new.
	workflow.Go(ctx, func(ctx workflow.Context) {
		hasSignal := func() bool { return l.signals.Len() > 0 }
		for workflow.Await(ctx, hasSignal) == nil {
			l.receivePending(ctx)
		}
	})
	workflow.Go(ctx, func(ctx workflow.Context) {
		cancellable.Done().Receive(ctx, nil)
		l.interrupt()
	})
	return l
}

// receivePending takes every signal that has arrived, and ignores those that are older than the latest control.
// It then pauses or resumes the state machine to match.
func (l *commandListener) receivePending(ctx workflow.Context) {
	for l.signals.Len() > 0 {
		var control protocol.Control
		isReceived := l.signals.ReceiveAsync(&control)
		if isReceived && control.Seq > l.control.Seq {
			l.control = control
			l.interrupt()
		}
	}

	if l.control.Paused {
		l.machine.Pause(workflow.Now(ctx))
	} else {
		l.machine.Resume(workflow.Now(ctx))
	}
}

func (l *commandListener) isCancelled() bool {
	return l.control.Cancelled || l.cancellable.Err() != nil
}

// runUntilNext runs work in a context that the next command cancels. The error of interrupted work is dropped.
func (l *commandListener) runUntilNext(ctx workflow.Context, work func(workflow.Context) error) error {
	ctx, l.interrupt = workflow.WithCancel(ctx)
	defer l.interrupt()

	err := work(ctx)
	isInterrupted := ctx.Err() != nil
	if isInterrupted {
		return nil
	}
	return err
}

// awaitNext blocks until the next command.
func (l *commandListener) awaitNext(ctx workflow.Context) {
	ctx, l.interrupt = workflow.WithCancel(ctx)
	ctx.Done().Receive(ctx, nil)
}
