// Package confine runs users' templates in a child process with limits on memory and time.
// Go can neither stop a goroutine nor recover from a lack of memory, so they must not run in a worker unchecked.
package confine

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Process is the parent's end of a child.
type Process struct {
	Command *exec.Cmd
	// Requests go to the child's standard input, and Replies come from its standard output.
	Requests *gob.Encoder
	Replies  *gob.Decoder
}

// IsChild reports whether Start has started this process under the name.
func IsChild(name string) bool { return len(os.Args) == 1 && os.Args[0] == name }

// Start runs this program again under another name. An init function must ask IsChild, and take over.
func Start(name string) (*Process, error) {
	// This path leads to the running program also after an upgrade has replaced its file.
	self := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		var err error
		self, err = os.Executable()
		if err != nil {
			return nil, err
		}
	}
	// A group of its own keeps Ctrl-C from it. It gets no credentials, only what the functions for dates need.
	command := &exec.Cmd{Path: self, Args: []string{name}, Dir: "/", Env: []string{"GOMAXPROCS=2", "GOTRACEBACK=none"}}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	for _, variable := range []string{"TZ", "ZONEINFO"} {
		value, isSet := os.LookupEnv(variable)
		if isSet {
			command.Env = append(command.Env, variable+"="+value)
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
	return &Process{Command: command, Requests: gob.NewEncoder(requests), Replies: gob.NewDecoder(replies)}, nil
}

// Kill ends the child. Any goroutine may call it.
func (p *Process) Kill() {
	_ = p.Command.Process.Kill() // It may have ended by itself.
}

// Stop ends the child, and waits until it has gone.
func (p *Process) Stop() {
	p.Kill()
	_ = p.Command.Wait()
}
