package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) sshCommand() *cobra.Command {
	var flags runFlags
	var tty bool
	command := &cobra.Command{
		Use:     "ssh SERVER [COMMAND...]",
		GroupID: "look",
		Short:   "Log in to a server, or run a command there, checking its pinned host key",
		Long: `Log in to a server from this machine, or run a command there. Flags go before SERVER.

As with ssh, the command's words are joined for the host's shell, and its exit status is passed on.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			words := args[1:]
			if len(words) > 0 && words[0] == "--" {
				words = words[1:]
			}
			keys, host, err := a.findHost(command.Context(), args[0], flags)
			if err != nil {
				return err
			}
			return a.logIn(command.Context(), keys, host, strings.Join(words, " "), tty || len(words) == 0)
		},
		ValidArgsFunction: a.complete(func(s *spec.Spec) []string { return s.Desired.ServerNames() }),
	}
	command.Flags().SetInterspersed(false)
	command.Flags().BoolVarP(&tty, "tty", "t", false, "give the command a terminal")
	a.addClusterFlag(command)
	addIPFlag(command, &flags.ip)
	return command
}

// findHost lets go of Temporal before the session starts, which may last all day.
func (a *app) findHost(ctx context.Context, name string, flags runFlags) (keys sshconn.Keyring, host protocol.Target, err error) {
	err = a.onCluster(ctx, func(t *target) error {
		servers, err := t.servers(ctx, cluster.Filter{Servers: []string{name}})
		if err != nil {
			return err
		}
		state := servers[0]
		if state.HostKey == "" {
			return fmt.Errorf("%s has no pinned host key yet; run slipway apply first", name)
		}
		keys.Key, err = t.loginKeys(ctx, &state, flags)
		if err != nil {
			return err
		}
		via := state.Host.SSH.Bastion
		if via != nil && via.Server != "" {
			bastion, err := t.servers(ctx, cluster.Filter{Servers: []string{via.Server}})
			if err != nil {
				return err
			}
			state.Bastion = bastion[0].AsBastion()
		}
		if flags.ip != "" {
			state.Host.SSH.PrivateIP = flags.ip == "private"
		}
		keys.AgentSocket, host = a.settings.AgentSocket, state.Target()
		return nil
	})
	return keys, host, err
}

// loginKeys returns what opens the state's login keys, after replacing those with the operator's own if the spec has the server.
func (t *target) loginKeys(ctx context.Context, state *protocol.ServerState, flags runFlags) (seal.Key, error) {
	s, err := t.loadFleet(ctx, flags, "")
	index := -1
	if err == nil && s.Cluster == state.Cluster {
		index = slices.Index(s.Desired.ServerNames(), state.Name)
	}
	if index < 0 {
		return t.session.OwnKey()
	}
	// Only this server's keys need be at hand, and its bastion's.
	s.KeepOnlyServer(index)
	b, err := bundle.Gather(ctx, s, t.operator())
	if err != nil {
		return seal.Key{}, err
	}
	key, err := seal.NewKey()
	if err != nil {
		return key, err
	}
	credentials, err := b.Credentials(bundle.SealOptions{Recipient: key.Recipient()})
	state.SetHost(s.Desired.Servers[0].Host, credentials.KeysFor(s.Desired.Servers[0].Host))
	return key, err
}

func (a *app) logIn(ctx context.Context, keys sshconn.Keyring, host protocol.Target, command string, tty bool) error {
	remote, err := sshconn.NewPool(keys).Session(ctx, host)
	if err != nil {
		return errors.New(failure.Message(err))
	}
	remote.Stdin, remote.Stdout, remote.Stderr = a.in, a.out, a.progress
	if tty && isTerminal(a.in) {
		restore, err := a.lendTerminal(remote.Session)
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
	defer context.AfterFunc(ctx, func() { remote.Release(true) })()
	err = remote.Wait()
	exit, ok := errors.AsType[*ssh.ExitError](err)
	if ok {
		return toldError{status: exit.ExitStatus()}
	}
	return cmp.Or(ctx.Err(), err)
}

func (a *app) lendTerminal(remote *ssh.Session) (restore func(), err error) {
	terminal := int(a.in.Fd())
	width, height, _ := term.GetSize(terminal) // The host copes with a size of zero.
	if err := remote.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil); err != nil {
		return nil, err
	}
	before, err := term.MakeRaw(terminal)
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			width, height, _ := term.GetSize(terminal)
			_ = remote.WindowChange(height, width)
		}
	}()
	return func() { _ = term.Restore(terminal, before) }, nil
}
