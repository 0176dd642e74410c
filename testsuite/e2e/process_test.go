package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

// process is a program that a test has started.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
	// drained, on a terminal, is closed once all output has been read.
	drained chan struct{}
}

type output struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.String()
}

func startProcess(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, command: command, exited: make(chan struct{})}
	if command.Stdout == nil {
		command.Stdout = &p.stdout
		command.Stderr = &p.stderr
	}
	// The delay is for a child that keeps the output open. It is long, so that a busy machine loses no output.
	command.WaitDelay = 15 * time.Second
	require.NoError(t, command.Start())
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		<-p.exited
		if t.Failed() {
			t.Logf("%s\n%s", strings.Join(command.Args[1:], " "), tail(p.output(), 6000))
		}
	})
	return p
}

// tail returns the end of a text, of at most so many bytes.
func tail(text string, size int) string { return text[max(0, len(text)-size):] }

func (p *process) output() string { return p.stderr.String() + p.stdout.String() }

func (p *process) ended() bool {
	select {
	case <-p.exited:
		if p.drained != nil {
			<-p.drained
		}
		return true
	default:
		return false
	}
}

// exits waits for the process, and checks its exit status.
func (p *process) exits(status int) *process {
	p.t.Helper()
	peer.Await(p.t, strings.Join(p.command.Args, " ")+" to exit", p.ended)
	require.Equal(p.t, status, p.command.ProcessState.ExitCode(), "exit status of %s", p.command.Args[1:])
	return p
}

// prints waits until the process has printed each of the texts.
func (p *process) prints(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		peer.Await(p.t, text, func() bool { return p.ended() || strings.Contains(p.output(), text) })
		require.Contains(p.t, p.output(), text)
	}
	return p
}

func (p *process) signal(signal syscall.Signal) *process {
	p.t.Helper()
	require.NoError(p.t, p.command.Process.Signal(signal))
	// On a busy machine, the other threads run on until the one that got the signal is scheduled.
	if signal == syscall.SIGSTOP {
		peer.Await(p.t, "the process to stop", func() bool { return p.ended() || !p.hasRunningThread() })
	}
	return p
}

func (p *process) hasRunningThread() bool {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.command.Process.Pid))
	require.NoError(p.t, err)
	return slices.ContainsFunc(threads, func(thread string) bool {
		stat, err := os.ReadFile(thread)
		return err == nil && !strings.Contains(string(stat), ") T ")
	})
}

func (p *process) kill() { p.signal(syscall.SIGKILL).exits(-1) }

// decode reads the standard output of a process as JSON.
func decode[T any](p *process) (value T) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.stdout.String()), &value))
	return value
}

// peakMemory is the most that the process has had resident, in bytes.
func (p *process) peakMemory() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	require.NoError(p.t, err)
	kibibytes := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)[1]
	peak, err := strconv.Atoi(string(kibibytes))
	require.NoError(p.t, err)
	return peak << 10
}
