package sshconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/base/childenv"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// reaperScript ends the process group $1 once its standard input ends. It is a process of its own, so that the group
// also ends with a worker that is killed.
const reaperScript = `read -r _; kill -s HUP -- "-$1" && sleep 1 && kill -s KILL -- "-$1"`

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

	p := &proxy{Conn: near, process: exec.CommandContext(ctx, shell, "-c", "exec "+command), exited: make(chan struct{})}
	if canEnter(folder) {
		p.process.Dir = folder
	}
	p.process.Env = childenv.WithoutCredentials()
	p.process.Stdin = far
	p.process.Stdout = far
	p.process.Stderr = &p.stderr
	// In a session of its own, the command can neither prompt on the terminal nor get its Ctrl-C.
	p.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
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

// tailBuffer keeps the last bytes that are written to it.
type tailBuffer struct{ data []byte }

func (b *tailBuffer) Write(data []byte) (int, error) {
	const capacity = 4096
	b.data = append(b.data, data...)
	b.data = b.data[max(0, len(b.data)-capacity):]
	return len(data), nil
}
