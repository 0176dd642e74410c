package payload

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/document"
)

// process is the parent's end of a child.
type process struct {
	command  *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
	// idle ends the process once it has not been used for a while.
	idle *time.Timer
}

// crashError says that a child ended without an answer. at is where it was, if it was tracing.
type crashError struct {
	at    *document.Position
	cause error
}

func (e *crashError) Error() string {
	return fmt.Sprintf("the process that renders templates ended without an answer: %v", e.cause)
}

func startProcess() (*process, error) {
	// This path leads to the running program also after an upgrade has replaced its file.
	self := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		var err error
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	// A group of its own keeps Ctrl-C from it. It gets no credentials, only what the functions for dates need.
	command := &exec.Cmd{Path: self, Args: []string{childName}, Dir: "/", Env: []string{"GOMAXPROCS=2", "GOTRACEBACK=none"}}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	for _, name := range []string{"TZ", "ZONEINFO"} {
		if value, isSet := os.LookupEnv(name); isSet {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	requests, inErr := command.StdinPipe()
	replies, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("starting the process that renders templates: %w", err)
	}
	return &process{command: command, requests: gob.NewEncoder(requests), replies: gob.NewDecoder(replies)}, nil
}

// ask returns the reply that ends a request. After an error, the process is of no further use.
func (p *process) ask(ctx context.Context, r request) (reply, error) {
	stopWatching := context.AfterFunc(ctx, func() { _ = p.command.Process.Kill() })
	answer, err := p.exchange(r)
	if !stopWatching() {
		return reply{}, ctx.Err()
	}
	return answer, err
}

func (p *process) exchange(r request) (reply, error) {
	if err := p.requests.Encode(r); err != nil {
		return reply{}, &crashError{cause: err}
	}
	var at *document.Position
	for {
		var answer reply
		if err := p.replies.Decode(&answer); err != nil {
			if !errors.Is(err, io.EOF) {
				at = nil
			}
			return reply{}, &crashError{at: at, cause: err}
		}
		if answer.At == nil {
			return answer, nil
		}
		at = answer.At
	}
}

func (p *process) stop() {
	_ = p.command.Process.Kill() // It may have ended by itself.
	_ = p.command.Wait()
}
