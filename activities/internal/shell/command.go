package shell

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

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

	hostKey    hostkey.Key
	bastionKey hostkey.Key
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

	hostKey, bastionKey := session.HostKeys()
	return command{
		run:        func() error { return session.Run(call.commandLine(target)) },
		release:    session.Release,
		hostKey:    hostKey,
		bastionKey: bastionKey,
	}, nil
}

// localCommand runs with the worker's environment, except for Slipway's own credentials.
func (s Shell) localCommand(ctx context.Context, target sshtarget.Target, call Call, streams streams) (command, error) {
	if s.LocalDir == "" {
		return command{}, failure.Permanent.Errorf("this worker does not allow local tasks; start it with --allow-local")
	}
	target.Dir = filepath.Join(s.LocalDir, target.Dir)

	process := exec.CommandContext(ctx, "sh", "-c", call.commandLine(target))
	process.Env = slices.DeleteFunc(os.Environ(), isWithheld)
	process.Stdin = streams.stdin
	process.Stdout = streams.stdout
	process.Stderr = streams.stderr
	// In a session of its own, the script does not get the Ctrl-C that stops the worker.
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	process.WaitDelay = time.Second
	return command{run: process.Run, release: func(bool) {}}, nil
}

// isWithheld reports whether a NAME=VALUE of the worker's may hold one of Slipway's credentials, or lead to one.
// A task's own SLIPWAY_ and PARAM_ variables are set later, from its work folder.
func isWithheld(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	switch name {
	case "SLIPWAY_STATE_DIR", "SLIPWAY_ACTOR":
		// These are not secret, and a local task that calls slipway needs them.
		return false
	case "HCLOUD_TOKEN", "SOPS_AGE_KEY", "CREDENTIALS_DIRECTORY":
		return true
	}
	prefixes := []string{"SLIPWAY_", "TEMPORAL_", "PARAM_"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
