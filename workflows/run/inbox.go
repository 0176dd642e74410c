package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// inbox receives the messages to a run: the reports of its servers, the commands of operators, and Temporal's own
// cancel request. A command can come as an update, which is answered, or as a signal, which is not. Both have the
// same effect.
type inbox struct {
	info     *runInfo
	status   *status
	control  *control
	approval *approval
	servers  *servers
	gates    *gates

	signals workflow.Selector
}

// commandHandler says how a run treats one command.
type commandHandler struct {
	signal string
	update string
	// validate returns why the command cannot be carried out. It changes nothing.
	validate func(protocol.Command) error
	apply    func(workflow.Context, protocol.Command)
	// hasTakenEffect reports whether the update can be answered. It is given the Seq of the control after apply.
	hasTakenEffect func(seq int) bool
}

// commandHandlers lists the commands. Signals that arrive together are handled in this order.
func (i *inbox) commandHandlers() []commandHandler {
	return []commandHandler{
		{
			signal:         protocol.PauseSignal,
			update:         protocol.PauseUpdate,
			validate:       i.validateNotCancelled,
			apply:          i.control.pause,
			hasTakenEffect: i.isPassedOn,
		},
		{
			signal:         protocol.ResumeSignal,
			update:         protocol.ResumeUpdate,
			validate:       i.validateNotCancelled,
			apply:          i.control.resume,
			hasTakenEffect: i.isPassedOn,
		},
		{
			// A second cancel is accepted, so that a client can wait for an earlier one to be passed on.
			signal:         protocol.CancelSignal,
			update:         protocol.CancelUpdate,
			validate:       i.validateNotEnded,
			apply:          i.control.cancel,
			hasTakenEffect: i.isPassedOn,
		},
		{
			signal:         protocol.ApproveSignal,
			update:         protocol.ApproveUpdate,
			validate:       i.validateApproval,
			apply:          i.approval.approve,
			hasTakenEffect: func(int) bool { return !i.approval.isAwaited },
		},
	}
}

// listen starts to handle messages as they come. root is the context that Temporal's cancel request cancels.
func (i *inbox) listen(root workflow.Context) error {
	ctx := wf.Uncancellable(root)

	i.signals = workflow.NewSelector(ctx)
	addSignal(ctx, i.signals, protocol.ReportSignal, i.servers.recordReport)
	for _, handler := range i.commandHandlers() {
		addSignal(ctx, i.signals, handler.signal, func(command protocol.Command) {
			// A signal has nobody to report a refusal to.
			if handler.validate(command) == nil {
				handler.apply(ctx, command)
			}
		})
	}

	// Registering an update handler lets other coroutines run. It comes before the coroutines below are started, so that
	// it does not change the order of the workflow's commands.
	for _, handler := range i.commandHandlers() {
		if err := i.registerUpdate(ctx, handler); err != nil {
			return err
		}
	}

	workflow.Go(ctx, func(ctx workflow.Context) {
		for workflow.Await(ctx, i.signals.HasPending) == nil {
			i.handlePendingSignals(ctx)
		}
	})
	workflow.Go(ctx, func(ctx workflow.Context) {
		root.Done().Receive(ctx, nil)
		// A cancel signal that came with the request goes first, since it says who cancelled.
		i.handlePendingSignals(ctx)
		if !i.hasEnded() {
			i.control.cancel(ctx, protocol.Command{})
		}
	})
	return nil
}

// addSignal makes the selector call handle for each signal of that name. One with an unreadable payload is dropped.
func addSignal[T any](ctx workflow.Context, selector workflow.Selector, name string, handle func(T)) {
	selector.AddReceive(workflow.GetSignalChannel(ctx, name), func(channel workflow.ReceiveChannel, _ bool) {
		var payload T
		isReadable := channel.ReceiveAsync(&payload)
		if isReadable {
			handle(payload)
		}
	})
}

// handlePendingSignals handles the signals that have arrived, and does not wait.
func (i *inbox) handlePendingSignals(ctx workflow.Context) {
	for i.signals.HasPending() {
		i.signals.Select(ctx)
	}
}

func (i *inbox) registerUpdate(ctx workflow.Context, handler commandHandler) error {
	handle := func(ctx workflow.Context, command protocol.Command) (protocol.CommandResult, error) {
		return i.handleUpdate(ctx, handler, command)
	}
	options := workflow.UpdateHandlerOptions{Validator: handler.validate}
	return workflow.SetUpdateHandlerWithOptions(ctx, handler.update, handle, options)
}

// handleUpdate carries out a command, and answers once it has taken effect.
func (i *inbox) handleUpdate(
	ctx workflow.Context, handler commandHandler, command protocol.Command,
) (protocol.CommandResult, error) {
	// Temporal runs an update ahead of the signals in the same workflow task, which may have been sent before it.
	// The validator has not seen their effect, so the command is checked again.
	i.handlePendingSignals(ctx)
	if err := handler.validate(command); err != nil {
		return protocol.CommandResult{}, err
	}

	handler.apply(ctx, command)

	// Temporal's cancel request cancels the context of every update handler, but the answer is still owed.
	seq := i.control.state.Seq
	awaitUncancellable(ctx, func() bool { return handler.hasTakenEffect(seq) })

	return protocol.CommandResult{
		Run:        i.info.record.Number,
		State:      i.info.record.State,
		Phase:      *i.status.shownPhase,
		Control:    *i.control.state,
		ApprovedBy: i.info.record.ApprovedBy,
	}, nil
}

// isPassedOn reports whether every workflow that is at work for the run has been sent the control with this Seq.
// There is no such workflow while the run works alone, as when it deploys manifests. Any that starts later is given the
// control in its input.
func (i *inbox) isPassedOn(seq int) bool {
	othersAreAtWork := i.servers.areAtWork() || i.gates.childIsRunning
	return !othersAreAtWork || i.control.lastSent() >= seq
}

func (i *inbox) hasEnded() bool {
	return !i.info.record.EndedAt.IsZero()
}

func (i *inbox) validateNotEnded(protocol.Command) error {
	if i.hasEnded() {
		record := i.info.record
		return failure.RunEnded.Errorf("run %d has already ended (%s); see slipway status", record.Number, record.State)
	}
	return nil
}

func (i *inbox) validateNotCancelled(command protocol.Command) error {
	if err := i.validateNotEnded(command); err != nil {
		return err
	}
	if i.control.state.Cancelled {
		return failure.Permanent.Errorf("run %d has been cancelled by %s, and is ending; see slipway status",
			i.info.record.Number, i.control.state.By)
	}
	return nil
}

func (i *inbox) validateApproval(command protocol.Command) error {
	if err := i.validateNotCancelled(command); err != nil {
		return err
	}
	return i.approval.validate(command)
}
