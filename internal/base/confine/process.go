// Package confine runs untrusted work, such as users' templates, in a child process with limits on memory and time.
//
// Go can neither stop a goroutine nor recover from running out of memory, so such work must not run inside a worker.
// The parent calls [Start], which runs the same binary again under another name. The child recognizes itself with
// [IsChild], calls [LimitMemory] once, and then calls [Run] for each request.
package confine

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Process is the parent's handle on a child.
type Process struct {
	Command *exec.Cmd
	// Requests writes to the child's standard input.
	Requests *gob.Encoder
	// Replies reads from the child's standard output.
	Replies *gob.Decoder
}

// IsChild reports whether [Start] has started this process under the name.
func IsChild(name string) bool { return len(os.Args) == 1 && os.Args[0] == name }

// Start runs this program again under another name. An init function must check [IsChild] and take over the process.
func Start(name string) (*Process, error) {
	self, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	command := &exec.Cmd{
		Path: self,
		Args: []string{name},
		Dir:  "/",
		Env:  childEnvironment(),
		// A process group of its own keeps Ctrl-C in the terminal from reaching the child.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}

	requests, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("starting the process that renders templates: %w", err)
	}
	return &Process{Command: command, Requests: gob.NewEncoder(requests), Replies: gob.NewDecoder(replies)}, nil
}

func ownExecutable() (string, error) {
	if runtime.GOOS == "linux" {
		// This path leads to the running program even after an upgrade has replaced its file.
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// childEnvironment holds none of the parent's credentials. It passes on only what the functions for dates need.
func childEnvironment() []string {
	environment := []string{"GOMAXPROCS=2", "GOTRACEBACK=none"}
	for _, name := range []string{"TZ", "ZONEINFO"} {
		value, isSet := os.LookupEnv(name)
		if isSet {
			environment = append(environment, name+"="+value)
		}
	}
	return environment
}

// Kill ends the child. Any goroutine may call it.
func (p *Process) Kill() {
	_ = p.Command.Process.Kill() // The child may have ended by itself.
}

// Stop ends the child, and waits until it has exited.
func (p *Process) Stop() {
	p.Kill()
	_ = p.Command.Wait() // A killed child always reports an error.
}
