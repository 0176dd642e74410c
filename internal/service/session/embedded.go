package session

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/service/statedir"
)

// OnDemandFlag is the hidden flag of slipway server with which a command starts an on-demand server: one that exits
// with its last client, and executes no changes itself.
const OnDemandFlag = "on-demand"

const (
	serverStartTimeout = 2 * time.Minute
	serverExitTimeout  = 10 * time.Second
	serverPollInterval = 10 * time.Millisecond

	// maxLogBytes is above the size at which a starting server moves its log aside.
	maxLogBytes = 32 << 20
)

// findServer returns where the embedded server listens.
type findServer func(context.Context) (statedir.Endpoint, error)

// joinEmbedded becomes a client of the state directory's server. The server is a process of its own, so that the
// command which happened to start it can exit before the others that use it.
func (s *Session) joinEmbedded(ctx context.Context) error {
	dir, err := OpenStateDir(s.config.Settings)
	if err != nil {
		return err
	}
	s.dir = dir

	logFile, err := dir.OpenLog()
	if err != nil {
		return err
	}
	s.onClose(func() { _ = logFile.Close() })

	// An on-demand server runs for as long as any process shares this lock.
	unlock, err := dir.LockShared(ctx, statedir.ClientsLock)
	if err != nil {
		return err
	}
	s.onClose(func() {
		unlock()
		waitForIdleServerToExit(dir)
	})

	// gRPC would hide why a server fails to start, so the first start happens here.
	if _, err := ensureServer(ctx, dir); err != nil {
		return err
	}
	// Every reconnection looks for the server again, and so replaces one that has been killed.
	return s.dialEmbedded(ctx, logFile, func(ctx context.Context) (statedir.Endpoint, error) {
		return ensureServer(ctx, dir)
	})
}

// dialEmbedded connects to the embedded server with the state directory's client certificate.
func (s *Session) dialEmbedded(ctx context.Context, logFile io.Writer, find findServer) error {
	certificate, err := s.dir.Certificate()
	if err != nil {
		return err
	}
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		endpoint, err := find(ctx)
		if err != nil {
			return nil, err
		}
		return new(net.Dialer).DialContext(ctx, "tcp", endpoint.Address())
	}

	options := client.Options{
		// The dialer finds the address, so gRPC must not try to resolve this name.
		HostPort:  "passthrough:///embedded",
		Namespace: DefaultNamespace,
		ConnectionOptions: client.ConnectionOptions{
			TLS:                  certificate.TLS,
			GetSystemInfoTimeout: serverStartTimeout,
			DialOptions:          []grpc.DialOption{grpc.WithContextDialer(dial), withFastReconnect()},
			// On loopback, compression only costs time.
			GrpcCompression: &client.GrpcCompressionNone{},
		},
	}
	s.Client, err = client.DialContext(ctx, s.config.withTelemetry(options, logFile))
	if err != nil {
		return fmt.Errorf("connecting to the embedded server: %w; see %s", err, s.dir.LogPath())
	}
	return nil
}

// ensureServer returns the endpoint of the directory's server once that is ready, and starts one if none runs.
func ensureServer(ctx context.Context, dir statedir.Dir) (statedir.Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, serverStartTimeout)
	defer cancel()

	unlock, err := dir.LockExclusive(ctx, statedir.StartupLock)
	if err != nil {
		return statedir.Endpoint{}, fmt.Errorf("waiting for another command to start the embedded server: %w", err)
	}
	defer unlock()

	startup := serverStartup{dir: dir, exited: make(chan error, 1)}
	err = wait.PollUntilContextCancel(ctx, serverPollInterval, true, startup.isReady)
	if wait.Interrupted(err) {
		return statedir.Endpoint{}, fmt.Errorf("waiting for the embedded server: %w; see %s", err, dir.LogPath())
	}
	return startup.endpoint, err
}

// serverStartup is the state of one wait for the embedded server.
type serverStartup struct {
	dir statedir.Dir
	// child is the server process that this command has started, while that is running.
	child  *exec.Cmd
	exited chan error
	// endpoint is valid once isReady has returned true.
	endpoint statedir.Endpoint
}

// isReady reports whether a server is ready, and starts one if no process has the database open.
func (s *serverStartup) isReady(context.Context) (bool, error) {
	select {
	case exitErr := <-s.exited:
		s.child = nil
		// The child also exits if it finds another server, whose own starter has died since. That one will do.
		if !s.dir.IsLockedExclusive(statedir.ServerLock) {
			return false, explainServerExit(s.dir, exitErr)
		}
	default:
	}

	isRunning := s.dir.IsLockedExclusive(statedir.ServerLock)
	s.endpoint = s.dir.ReadEndpoint()
	// Until a new child has rewritten the endpoint file, that may still describe a server that was killed.
	isCurrent := s.child == nil || s.child.Process.Pid == s.endpoint.PID
	if isRunning && s.endpoint.Ready && isCurrent {
		return true, nil
	}

	if !isRunning && s.child == nil {
		child, err := spawnServer(s.dir)
		if err != nil {
			return false, fmt.Errorf("starting the embedded server: %w", err)
		}
		s.child = child
		go func() { s.exited <- child.Wait() }()
	}
	return false, nil
}

// spawnServer starts this executable as an on-demand server.
func spawnServer(dir statedir.Dir) (*exec.Cmd, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	logFile, err := dir.OpenLog()
	if err != nil {
		return nil, err
	}
	defer logFile.Close()

	args := []string{"server", "--" + OnDemandFlag, "--state-dir", string(dir), "--settings", os.DevNull}
	child := exec.Command(executable, args...) //nolint:noctx // The server outlives this command.
	child.Dir = "/"
	child.Stdout = logFile
	child.Stderr = logFile
	// A process session of its own keeps Ctrl-C in this terminal from reaching a server that other commands use.
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return child, child.Start()
}

// explainServerExit says why a server has exited right after it was started.
func explainServerExit(dir statedir.Dir, exitErr error) error {
	if err := dir.CheckFreeSpace(); err != nil {
		return err
	}
	startError := dir.ReadEndpoint().StartError
	if startError != "" {
		return &statedir.DamageError{Message: startError}
	}

	log, _ := fileio.ReadRegular(dir.LogPath(), maxLogBytes) // Without the log, the exit status is still worth showing.
	return fmt.Errorf("the embedded server did not start (%w); the end of %s:\n%s",
		exitErr, dir.LogPath(), text.Tail(string(log), 3, 1000))
}

// waitForIdleServerToExit waits for an on-demand server that has lost its last client, so that a command leaves no
// process behind.
func waitForIdleServerToExit(dir statedir.Dir) {
	isGoneOrNeeded := func(context.Context) (bool, error) {
		isOnDemand := dir.IsLockedExclusive(statedir.ServerLock) && dir.ReadEndpoint().OnDemand
		return !isOnDemand || dir.IsLockedShared(statedir.ClientsLock), nil
	}
	// A server that is slow to exit is no reason for the command to fail.
	_ = wait.PollUntilContextTimeout(context.Background(), serverPollInterval, serverExitTimeout, true, isGoneOrNeeded)
}
