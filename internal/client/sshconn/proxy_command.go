package sshconn

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// CheckProxyCommand returns an error if a login has a ProxyCommand that the worker may not run.
func (k Keyring) CheckProxyCommand(hop sshtarget.Hop) error {
	if hop.Key.Config.ProxyCommand == "" || k.AllowsProxyCommand {
		return nil
	}
	return fmt.Errorf("%s is reached by a ProxyCommand, which this worker does not allow; "+
		"start it with --allow-local, or name a host in ssh.bastion", hop.Address)
}

// dialByCommand logs in to a host through the standard input and output of its ProxyCommand.
func dialByCommand(ctx context.Context, keys Keyring, hop sshtarget.Hop) (*connection, error) {
	if err := keys.CheckProxyCommand(hop); err != nil {
		return nil, failure.Permanent.Wrap(err)
	}
	command, err := keys.Key.Open(hop.Key.Config.ProxyCommand)
	if err != nil {
		return nil, failure.Permanent.Wrap(err)
	}

	// A service's user often has a login shell that runs nothing.
	shell := "/bin/sh"
	if !keys.IsStandalone {
		shell = cmp.Or(os.Getenv("SHELL"), shell)
	}
	proxy, err := startProxy(context.WithoutCancel(ctx), shell, string(command), hop.Key.Config.ProxyFolder)
	if err != nil {
		return nil, failure.Permanent.Errorf("cannot start the ProxyCommand for %s: %v", hop.Address, err)
	}

	conn, err := handshake(ctx, keys, hop, proxy)
	if failure.KindOf(err) == failure.Unreachable {
		return nil, proxy.explain(err)
	}
	return conn, err
}

// explain adds what the command has printed to the error of a connection that has failed.
func (p *proxy) explain(cause error) error {
	_ = p.Close()
	<-p.exited
	said := text.Line(text.Tail(string(p.stderr.data), 3, 400), 400)
	if said == "" {
		return failure.Unreachable.Errorf("%s; its ProxyCommand said nothing (%s)",
			failure.Message(cause), p.process.ProcessState)
	}

	// Waiting does not help if the shell cannot run the program, or if the program is an ssh that may not log in.
	const notExecutable, notFound = 126, 127
	code := p.process.ProcessState.ExitCode()
	isRefusal := strings.Contains(said, "Permission denied") || strings.Contains(said, "Host key verification failed")
	if code == notExecutable || code == notFound || isRefusal {
		return failure.Permanent.Errorf("the ProxyCommand has failed: %s; fix that, or name a host in ssh.bastion", said)
	}
	return failure.Unreachable.Errorf("%s; its ProxyCommand said: %s", failure.Message(cause), said)
}
