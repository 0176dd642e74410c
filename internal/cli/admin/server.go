// Package admin has the subcommands of slipway server, which manage Temporal and the state directory, and no cluster.
// None of them starts the embedded server.
//
// server.go inspects and stops that server. backup.go backs up, restores and resets its state. setup.go prepares an
// external Temporal, and rotates the workers' key.
package admin

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/service/statedir"
)

const (
	stopTimeout      = time.Minute
	stopPollInterval = 20 * time.Millisecond
)

// Server is the embedded server of one state directory, whether it is running or not.
type Server struct {
	console *console.Console
	dir     statedir.Dir
}

// OpenServer returns the embedded server that the settings name. It is a usage error if they name an external Temporal.
func OpenServer(c *console.Console, s settings.Settings) (Server, error) {
	if s.Temporal.Address != "" {
		return Server{}, exit.Usagef("this is for the embedded server, and TEMPORAL_ADDRESS names another; unset that")
	}
	dir, err := session.OpenStateDir(s)
	return Server{console: c, dir: dir}, err
}

// Status is the result of slipway server status and slipway server stop.
type Status struct {
	Running bool `json:"running"`
	// Persistent is false for an on-demand server, which exits with its last client.
	Persistent bool   `json:"lasting"`
	PID        int    `json:"pid,omitempty"`
	Address    string `json:"address,omitempty"`
	Web        string `json:"web,omitempty"`
	StateDir   string `json:"state_dir"`
}

// Write says whether the server runs, and where.
func (s Status) Write(out io.Writer) {
	if !s.Running {
		fmt.Fprintf(out, "No server runs for %s.\n", s.StateDir)
		return
	}
	fmt.Fprintf(out, "Temporal:     %s (process %d)\n", s.Address, s.PID)
	fmt.Fprintf(out, "Temporal Web: %s\n", s.Web)
	fmt.Fprintf(out, "State:        %s\n", s.StateDir)
	if !s.Persistent {
		fmt.Fprintln(out, "A command has started it on demand, and it exits when no command uses it any more.")
	}
}

func (s Server) status() Status {
	endpoint := s.dir.ReadEndpoint()
	if !s.dir.IsLockedExclusive(statedir.ServerLock) || !endpoint.Ready {
		return Status{StateDir: string(s.dir)}
	}
	return Status{
		Running:    true,
		Persistent: s.dir.IsLockedExclusive(statedir.DaemonLock),
		PID:        endpoint.PID,
		Address:    endpoint.Address(),
		Web:        endpoint.WebURL(),
		StateDir:   string(s.dir),
	}
}

// ShowStatus prints the server's status, and makes the command fail if the server is not running.
func (s Server) ShowStatus() error {
	status := s.status()
	if err := s.console.Print(status); err != nil {
		return err
	}
	if !status.Running {
		return exit.With(exit.Failed)
	}
	return nil
}

// Stop stops slipway server if it is running, and waits for that. It leaves an on-demand server to its clients.
func (s Server) Stop(ctx context.Context) error {
	pid := s.dir.DaemonPID()
	if pid > 0 {
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
			return err
		}
	}

	if err := wait.PollUntilContextTimeout(ctx, stopPollInterval, stopTimeout, true, s.hasStopped); err != nil {
		return fmt.Errorf("the server has not stopped yet; it first confirms the scripts that would be rolled back, "+
			"unless you run this again; see its output, and %s", s.dir.LogPath())
	}
	if s.dir.IsLockedExclusive(statedir.ServerLock) {
		s.console.Say("Other commands are still running, and keep a server until they end.")
	}
	return s.console.Print(s.status())
}

func (s Server) hasStopped(context.Context) (bool, error) {
	if s.dir.IsLockedExclusive(statedir.DaemonLock) {
		return false, nil
	}
	isAboutToExit := s.dir.IsLockedExclusive(statedir.ServerLock) && !s.dir.IsLockedShared(statedir.ClientsLock)
	return !isAboutToExit, nil
}

// Environment is the result of slipway server env: the variables that Temporal's own tools read.
type Environment map[string]string

// Write writes shell commands that export the variables.
func (e Environment) Write(out io.Writer) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		fmt.Fprintf(out, "export %s=%s\n", name, text.ShellQuote(e[name]))
	}
}

// ShowEnvironment prints the variables with which the temporal CLI connects to the server.
func (s Server) ShowEnvironment() error {
	status := s.status()
	if !status.Running {
		return fmt.Errorf("no server runs for %s; start one with slipway server", s.dir)
	}

	// One file has the certificate and its key, and both sides of the connection use it.
	certificate := s.dir.CertificatePath()
	return s.console.Print(Environment{
		"TEMPORAL_ADDRESS":                 status.Address,
		"TEMPORAL_NAMESPACE":               session.DefaultNamespace,
		"TEMPORAL_TLS":                     "true",
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH": certificate,
		"TEMPORAL_TLS_CLIENT_CERT_PATH":    certificate,
		"TEMPORAL_TLS_CLIENT_KEY_PATH":     certificate,
	})
}
