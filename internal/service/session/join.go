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

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/service/statedir"
)

// OnDemandFlag makes slipway server end with its last client, and carry out no changes itself.
const OnDemandFlag = "on-demand"

const (
	startTimeout = 2 * time.Minute
	poll         = 10 * time.Millisecond
)

// join becomes a client of the state directory's server. That is a process of its own, so
// that the command which happened to start it need not outlive the others.
func (s *Session) join(ctx context.Context) (err error) {
	s.dir, err = OpenStateDir(s.settings)
	if err != nil {
		return err
	}
	logs, err := s.dir.OpenLog()
	if err != nil {
		return err
	}
	s.atClose(func() { _ = logs.Close() })
	release, err := s.dir.LockShared(ctx, statedir.ClientsLock)
	if err != nil {
		return err
	}
	s.atClose(func() {
		release()
		awaitDeparture(s.dir)
	})
	if _, err := ensureServer(ctx, s.dir); err != nil {
		return err
	}
	// Every reconnection looks for the server afresh, and so replaces one that has been killed.
	return s.dialEmbedded(ctx, logs, func(ctx context.Context) (statedir.Endpoint, error) { return ensureServer(ctx, s.dir) })
}

func (s *Session) dialEmbedded(ctx context.Context, logs io.Writer, locate func(context.Context) (statedir.Endpoint, error)) (err error) {
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		endpoint, err := locate(ctx)
		if err != nil {
			return nil, err
		}
		return new(net.Dialer).DialContext(ctx, "tcp", endpoint.Address())
	}
	certificate, err := s.dir.Certificate()
	if err != nil {
		return err
	}
	s.Client, err = client.DialContext(ctx, s.Observer.clientOptions(client.Options{
		HostPort: "passthrough:///embedded", Namespace: Namespace,
		ConnectionOptions: client.ConnectionOptions{
			TLS: certificate.TLS, GetSystemInfoTimeout: startTimeout, DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial), quickReconnects()},
			// On loopback, compressing only costs time.
			GrpcCompression: &client.GrpcCompressionNone{},
		},
	}, logs))
	if err != nil {
		return fmt.Errorf("connecting to the embedded server: %w; see %s", err, s.dir.LogPath())
	}
	return nil
}

// ensureServer returns once the directory has a server that is ready.
func ensureServer(ctx context.Context, dir statedir.Dir) (statedir.Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	release, err := dir.LockExclusive(ctx, statedir.StartupLock)
	if err != nil {
		return statedir.Endpoint{}, fmt.Errorf("waiting for another command to start the embedded server: %w", err)
	}
	defer release()
	var child *exec.Cmd
	exited := make(chan error, 1)
	for {
		held, endpoint := dir.IsLockedExclusive(statedir.ServerLock), dir.ReadEndpoint()
		if held && endpoint.Ready && (child == nil || child.Process.Pid == endpoint.PID) {
			return endpoint, nil
		}
		if !held && child == nil {
			child, err = spawn(dir)
			if err != nil {
				return endpoint, fmt.Errorf("starting the embedded server: %w", err)
			}
			go func() { exited <- child.Wait() }()
		}
		select {
		case err := <-exited:
			// It may have given way to one that was started by a command which then died.
			child = nil
			if !dir.IsLockedExclusive(statedir.ServerLock) {
				return endpoint, explainExit(dir, err)
			}
		case <-ctx.Done():
			return endpoint, fmt.Errorf("waiting for the embedded server: %w; see %s", ctx.Err(), dir.LogPath())
		case <-time.After(poll):
		}
	}
}

// explainExit says why a server that has just been started has ended.
func explainExit(dir statedir.Dir, exit error) error {
	if err := dir.CheckFreeSpace(); err != nil {
		return err
	}
	fault := dir.ReadEndpoint().StartError
	if fault != "" {
		return &statedir.DamageError{Message: fault}
	}
	// A larger log was set aside when the server started.
	log, _ := fileio.ReadRegular(dir.LogPath(), 32<<20)
	return fmt.Errorf("the embedded server did not start (%w); the end of %s:\n%s", exit, dir.LogPath(), text.Tail(string(log), 3, 1000))
}

func spawn(dir statedir.Dir) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := dir.OpenLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	child := exec.Command(self, "server", "--"+OnDemandFlag, "--state-dir", string(dir), "--settings", os.DevNull) //nolint:noctx // It outlives this command.
	// A session of its own keeps Ctrl-C in this terminal from reaching a server that others use.
	child.Dir, child.Stdout, child.Stderr, child.SysProcAttr = "/", log, log, &syscall.SysProcAttr{Setsid: true}
	return child, child.Start()
}

// awaitDeparture lets the last client leave nothing running behind it.
func awaitDeparture(dir statedir.Dir) {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(poll) {
		if !dir.IsLockedExclusive(statedir.ServerLock) || !dir.ReadEndpoint().OnDemand || dir.IsLockedShared(statedir.ClientsLock) {
			return
		}
	}
}
