// Package interrupt shuts a command down when it receives SIGINT, SIGTERM or SIGHUP.
//
// The first signal cancels the command's context. The command then calls Handler.Shutdown, because a host rolls back a
// guarded script unless a worker confirms it in time. A second signal ends the process at once.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
)

// Confirmations tracks the guarded scripts that this process's workers have started and not yet confirmed.
// Its methods may be called from any goroutine.
type Confirmations interface {
	// Unconfirmed names the attempts that their hosts may yet roll back.
	Unconfirmed() []string
	// ConfirmAll waits for those attempts and confirms them. It names the ones whose hosts have stopped answering.
	ConfirmAll(ctx context.Context) []string
}

// Handler handles the signals of one process.
type Handler struct {
	console        *console.Console
	confirmations  Confirmations
	isShuttingDown atomic.Bool
}

// NewHandler returns a handler that does not listen for signals yet.
func NewHandler(c *console.Console, confirmations Confirmations) *Handler {
	return &Handler{console: c, confirmations: confirmations}
}

// Listen returns a context that the first signal cancels.
func (h *Handler) Listen() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)

	go func() {
		select {
		case <-signals:
		case <-ctx.Done():
			signal.Stop(signals)
			return
		}
		// Ctrl-C also ends the other programs in a pipeline, and writing to one of them must not kill this process.
		signal.Ignore(syscall.SIGPIPE)
		cancel()

		for received := range signals {
			// A terminal that closes sends SIGHUP twice, which is no request to hurry.
			if received != syscall.SIGHUP {
				h.exitNow()
			}
		}
	}()
	return ctx, cancel
}

func (h *Handler) exitNow() {
	h.console.Say("Leaving at once. No run is cancelled, and scripts keep running on their hosts.")
	if h.isShuttingDown.Load() {
		h.WarnOfRollback(h.confirmations.Unconfirmed())
	}
	os.Exit(exit.Failed)
}

// Shutdown calls stopWorkers, so that nothing new starts, and then confirms the attempts that their hosts would
// otherwise roll back. If there are any, it first passes them to onWait. It returns those that it could not confirm.
func (h *Handler) Shutdown(ctx context.Context, stopWorkers func(), onWait func(attempts []string)) []string {
	h.isShuttingDown.Store(true)
	defer h.isShuttingDown.Store(false)

	stopWorkers()
	attempts := h.confirmations.Unconfirmed()
	if len(attempts) == 0 {
		return nil
	}
	onWait(attempts)
	return h.confirmations.ConfirmAll(context.WithoutCancel(ctx))
}

// WarnOfRollback tells the operator about attempts that remain unconfirmed, if there are any.
func (h *Handler) WarnOfRollback(attempts []string) {
	if len(attempts) > 0 {
		h.console.Say("Not confirmed: %s. Unless a command attaches to the run within confirm_timeout of a script's end, "+
			"its host rolls the change back.", text.List(attempts))
	}
}
