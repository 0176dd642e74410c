// Package shell runs Slipway's own shell scripts on a host over SSH, or on the worker itself.
//
// A host needs nothing but a POSIX sh. The script travels on standard input, ahead of its data, so nothing has to be
// installed first. A script responds with status lines, which it prints with the function say from common.sh:
//
//	slipway: outcome exited 0
//
// Any other output before a status line is ignored, because a login script may print anything. What follows the last
// status line is the script's payload, such as a log or an archive.
//
// Start reading at [Shell.Run]. Errors are classified with package failure.
package shell

import (
	"bufio"
	"context"
	"io"
	"time"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// defaultTimeout is for the scripts that do little work.
	defaultTimeout = time.Minute
	// maxPayload bounds the payload of a [Response].
	maxPayload = 1 << 20
)

// Shell runs scripts on targets.
type Shell struct {
	// Pool has the connections to remote targets.
	Pool *sshconn.Pool
	// LocalDir holds the work directories of local targets. If it is empty, they are refused.
	LocalDir string
}

// Response is the result of a script that prints one status line.
type Response struct {
	Status  Status
	Payload []byte
	// HostKey and BastionKeys are the keys that were presented at login. Both are empty for a local target.
	HostKey     hostkey.Key
	BastionKeys []hostkey.Key
}

// Run runs a script that prints one status line, and gives up after a minute.
func (s Shell) Run(ctx context.Context, target sshtarget.Target, call Call) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	return s.RunWithoutTimeout(ctx, target, call)
}

// RunWithoutTimeout is [Shell.Run] for a script that may take long. Only ctx limits it.
func (s Shell) RunWithoutTimeout(ctx context.Context, target sshtarget.Target, call Call) (Response, error) {
	process, err := s.Start(ctx, target, call)
	if err != nil {
		return Response{}, err
	}
	defer process.Close()

	status, err := process.NextStatus()
	if err != nil {
		return Response{}, err
	}
	payload, isComplete := process.ReadPayload(maxPayload)
	if !isComplete {
		return Response{}, failure.Unreachable.Errorf("the host's answer broke off: %s", text.Line(process.Stderr(), 300))
	}
	return Response{Status: status, Payload: payload, HostKey: process.hostKey, BastionKeys: process.bastionKeys}, nil
}

// Start starts a script, for a caller that reads several status lines or limits the payload itself.
// The caller must close the process.
func (s Shell) Start(ctx context.Context, target sshtarget.Target, call Call) (*Process, error) {
	reader, writer := io.Pipe()
	process := &Process{stdout: bufio.NewReader(reader)}
	streams := streams{stdin: call.input(), stdout: writer, stderr: &process.stderr}

	var cmd command
	var err error
	if target.Local {
		cmd, err = s.localCommand(ctx, target, call, streams)
	} else {
		cmd, err = s.remoteCommand(ctx, target, call, streams)
	}
	if err != nil {
		return nil, err
	}
	process.hostKey = cmd.hostKey
	process.bastionKeys = cmd.bastionKeys

	// The fence is checked after the login, because that may have taken long.
	if !call.ReadOnly {
		if err := fence.Check(ctx); err != nil {
			cmd.release(false)
			return nil, err
		}
	}

	// Closing an SSH session does not end the wait for its command, so a cancel has to close the pipe on this side.
	stopWatching := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	process.close = func() {
		_ = reader.Close()
		wasCancelled := !stopWatching()
		cmd.release(wasCancelled)
	}
	go func() { writer.CloseWithError(cmd.run()) }()
	return process, nil
}
