package shell

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/base/childenv"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

type streams struct {
	stdin  io.Reader
	stdout io.Writer
	stderr io.Writer
}

// command is a local or remote command that has not started yet.
type command struct {
	// run starts the command, and waits until it ends.
	run func() error
	// release frees the command's session. abandoned must be true if the command may still be running.
	release func(abandoned bool)

	hostKey     hostkey.Key
	bastionKeys []hostkey.Key
}

func (s Shell) remoteCommand(
	ctx context.Context, target sshtarget.Target, call Call, streams streams,
) (command, error) {
	session, err := s.Pool.Session(ctx, target)
	if err != nil {
		return command{}, err
	}
	session.Stdin = streams.stdin
	session.Stdout = streams.stdout
	session.Stderr = streams.stderr

	run := func() error { return session.Run(call.commandLine(target)) }
	if usesSudoPassword(target) {
		password := sudoPassword{keyring: s.Pool.Keyring(), target: target}
		run = func() error { return password.run(session.Session, call.commandLine(target)) }
	}
	hostKey, bastionKeys := session.HostKeys()
	return command{run: run, release: session.Release, hostKey: hostKey, bastionKeys: bastionKeys}, nil
}

// localCommand runs with the worker's environment, except for Slipway's own credentials.
func (s Shell) localCommand(ctx context.Context, target sshtarget.Target, call Call, streams streams) (command, error) {
	if s.LocalDir == "" {
		return command{}, failure.Permanent.Errorf("this worker does not allow local tasks; start it with --allow-local")
	}
	target.Dir = filepath.Join(s.LocalDir, target.Dir)

	process := exec.CommandContext(ctx, "sh", "-c", call.commandLine(target))
	process.Env = childenv.WithoutCredentials()
	process.Stdin = streams.stdin
	process.Stdout = streams.stdout
	process.Stderr = streams.stderr
	// In a session of its own, the script does not get the Ctrl-C that stops the worker.
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	process.WaitDelay = time.Second
	return command{run: process.Run, release: func(bool) {}}, nil
}
