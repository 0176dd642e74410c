package starter

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/service/session"
)

// watchInterrupts returns a context that the first interrupt ends, so that the command winds down.
// A second one ends the process at once.
func (a *app) watchInterrupts() (context.Context, context.CancelFunc) {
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
		// Ctrl-C also ends the other programs of a pipeline, and writing to them must not end this one.
		signal.Ignore(syscall.SIGPIPE)
		cancel()
		for received := range signals {
			// A terminal that closes sends this twice, and means it once.
			if received != syscall.SIGHUP {
				a.leaveAtOnce()
			}
		}
	}()
	return ctx, cancel
}

func (a *app) leaveAtOnce() {
	a.say("Leaving at once. No run is cancelled, and scripts that have started go on on their hosts.")
	connection := a.draining.Load()
	if connection != nil {
		a.warnOfRollback(connection.Unconfirmed())
	}
	os.Exit(exitFailed)
}

// drain stops this process's work, and then confirms the attempts that their hosts would otherwise roll back.
// It names those that it could not confirm. waiting hears of the attempts if there are any.
func (a *app) drain(ctx context.Context, connection *session.Session, waiting func(attempts []string)) []string {
	a.draining.Store(connection)
	defer a.draining.Store(nil)
	connection.StopChanges()
	attempts := connection.Unconfirmed()
	if len(attempts) == 0 {
		return nil
	}
	waiting(attempts)
	return connection.ConfirmAttempts(context.WithoutCancel(ctx))
}

func (a *app) warnOfRollback(attempts []string) {
	if len(attempts) > 0 {
		a.say("Not confirmed: %s. Unless the run is picked up within confirm_timeout of a script's end, "+
			"its host rolls the change back.", text.List(attempts))
	}
}
