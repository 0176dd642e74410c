package login

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Run runs a command on the host with the console's streams, or a shell if the command is empty. The command's exit
// status becomes Slipway's. With tty, the host allocates a terminal if stdin is one.
func (d Destination) Run(ctx context.Context, c *console.Console, command string, tty bool) error {
	var remote *sshconn.Session
	err := d.deletions.Connect(ctx, d.server, func() (err error) {
		remote, err = sshconn.NewPool(d.keys).Session(ctx, d.server.Target())
		return err
	})
	if err != nil {
		return errors.New(failure.Message(err))
	}
	remote.Stdin = c.Stdin
	remote.Stdout = c.Stdout
	remote.Stderr = c.Stderr

	if tty && console.IsTerminal(c.Stdin) {
		restore, err := attachTerminal(remote.Session, c.Stdin)
		if err != nil {
			return err
		}
		defer restore()
	}

	if command == "" {
		err = remote.Shell()
	} else {
		err = remote.Start(command)
	}
	if err != nil {
		return err
	}

	// Wait takes no context, so an interrupt ends it by closing the connection.
	stopWatching := context.AfterFunc(ctx, func() { remote.Release(true) })
	defer stopWatching()
	err = remote.Wait()

	exited, hasStatus := errors.AsType[*ssh.ExitError](err)
	switch {
	case hasStatus:
		return exit.With(cmp.Or(exited.ExitStatus(), exit.Failed))
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return err
}

// attachTerminal gives the session a pseudo-terminal that follows the size of the local terminal, and puts the local
// one in raw mode until restore is called.
func attachTerminal(remote *ssh.Session, terminal *os.File) (restore func(), err error) {
	fd := int(terminal.Fd())
	width, height, _ := term.GetSize(fd) // The host copes with a size of zero.
	if err := remote.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil); err != nil {
		return nil, err
	}
	previousMode, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}

	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			width, height, _ := term.GetSize(fd)
			_ = remote.WindowChange(height, width) // It fails only once the session has ended.
		}
	}()
	return func() { _ = term.Restore(fd, previousMode) }, nil
}
