package sshconn

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/base/childenv"
)

// reaperScript ends the process group $1 once its standard input ends. It is a process of its own, so that the group
// also ends with a worker that is killed.
const reaperScript = `read -r _; kill -s HUP -- "-$1" && sleep 1 && kill -s KILL -- "-$1"`

// proxy is a connection through a running command. Closing it ends the command, and all that the command has started.
type proxy struct {
	net.Conn
	process *exec.Cmd
	// stderr may be read once exited is closed.
	stderr tailBuffer
	exited chan struct{}
	// endProcess is safe to call more than once.
	endProcess func()
}

func startProxy(ctx context.Context, shell, command, folder string) (*proxy, error) {
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer far.Close()

	p := &proxy{Conn: near, exited: make(chan struct{})}
	p.process = exec.CommandContext(ctx, shell, "-c", "exec "+command)
	if canEnter(folder) {
		p.process.Dir = folder
	}
	p.process.Env = childenv.WithoutCredentials()
	p.process.Stdin = far
	p.process.Stdout = far
	p.process.Stderr = &p.stderr
	// In a session of its own, the command can neither prompt on the terminal nor get its Ctrl-C.
	p.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// A child that has left the command's session may keep its standard error open.
	p.process.WaitDelay = time.Second
	if err := p.process.Start(); err != nil {
		_ = near.Close()
		return nil, err
	}

	p.endProcess, err = startReaper(ctx, p.process.Process.Pid)
	go func() {
		_ = p.process.Wait() // The exit status is in ProcessState.
		close(p.exited)
	}()
	if err != nil {
		_ = p.process.Process.Kill()
		_ = near.Close()
		return nil, err
	}
	return p, nil
}

// canEnter is often false for the operator's folder on a worker of another machine or user.
func canEnter(folder string) bool {
	_, err := os.Stat(folder + "/.")
	return folder != "" && err == nil
}

// startReaper returns the function that ends a process group.
func startReaper(ctx context.Context, group int) (func(), error) {
	reaper := exec.CommandContext(ctx, "/bin/sh", "-c", reaperScript, "slipway", strconv.Itoa(group))
	reaper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := reaper.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := reaper.Start(); err != nil {
		return nil, err
	}
	go func() { _ = reaper.Wait() }() // It fails if the group has ended by itself.
	return func() { _ = stdin.Close() }, nil
}

// socketPair returns two connected sockets, which no other child process inherits.
func socketPair() (net.Conn, *os.File, error) {
	syscall.ForkLock.RLock()
	descriptors, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(descriptors[0])
		syscall.CloseOnExec(descriptors[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}

	nearFile := os.NewFile(uintptr(descriptors[0]), "near")
	defer nearFile.Close()
	far := os.NewFile(uintptr(descriptors[1]), "far")
	near, err := net.FileConn(nearFile)
	if err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return near, far, nil
}

func (p *proxy) Close() error {
	p.endProcess()
	return p.Conn.Close()
}

// tailBuffer keeps the last bytes that are written to it.
type tailBuffer struct{ data []byte }

func (b *tailBuffer) Write(data []byte) (int, error) {
	const capacity = 4096
	b.data = append(b.data, data...)
	b.data = b.data[max(0, len(b.data)-capacity):]
	return len(data), nil
}
