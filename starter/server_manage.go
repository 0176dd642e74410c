package starter

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/statedir"
)

// embeddedCommand is about the state directory itself, and starts no server.
func (a *app) embeddedCommand(use, short string, args cobra.PositionalArgs, do func(context.Context, statedir.Dir, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: args,
		RunE: func(command *cobra.Command, args []string) error {
			if a.settings.Temporal.Address != "" {
				return usagef("this is for the embedded server, and TEMPORAL_ADDRESS names another; unset that")
			}
			dir, err := session.OpenStateDir(a.settings)
			if err != nil {
				return err
			}
			return do(command.Context(), dir, args)
		},
	}
}

type serverStatus struct {
	Running bool `json:"running"`
	// Lasting is false for a server that ends with its last command.
	Lasting  bool   `json:"lasting"`
	PID      int    `json:"pid,omitempty"`
	Address  string `json:"address,omitempty"`
	Web      string `json:"web,omitempty"`
	StateDir string `json:"state_dir"`
}

func statusOf(dir statedir.Dir) serverStatus {
	endpoint := dir.ReadEndpoint()
	if !dir.IsLockedExclusive(statedir.ServerLock) || !endpoint.Ready {
		return serverStatus{StateDir: string(dir)}
	}
	return serverStatus{Running: true, Lasting: dir.IsLockedExclusive(statedir.DaemonLock), PID: endpoint.PID, Address: endpoint.Address(), Web: endpoint.WebURL(), StateDir: string(dir)}
}

func (s serverStatus) Write(out io.Writer) {
	if !s.Running {
		fmt.Fprintf(out, "No server runs for %s.\n", s.StateDir)
		return
	}
	fmt.Fprintf(out, "Temporal:     %s (process %d)\nTemporal Web: %s\nState:        %s\n", s.Address, s.PID, s.Web, s.StateDir)
	if !s.Lasting {
		fmt.Fprintln(out, "A command has started it, and it ends with the last one.")
	}
}

func (a *app) serverStatusCommand() *cobra.Command {
	return a.embeddedCommand("status", "Show whether the embedded server runs, and where; exits with 1 if it does not", cobra.NoArgs, func(_ context.Context, dir statedir.Dir, _ []string) error {
		status := statusOf(dir)
		err := a.print(status)
		if err != nil || status.Running {
			return err
		}
		return toldError{}
	})
}

func (a *app) serverStopCommand() *cobra.Command {
	return a.embeddedCommand("stop", "Stop slipway server; unfinished runs go on at its next start", cobra.NoArgs, func(ctx context.Context, dir statedir.Dir, _ []string) error {
		pid := dir.DaemonPID()
		if pid > 0 {
			if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		for dir.IsLockedExclusive(statedir.DaemonLock) || dir.IsLockedExclusive(statedir.ServerLock) && !dir.IsLockedShared(statedir.ClientsLock) {
			select {
			case <-ctx.Done():
				return fmt.Errorf("the server has not stopped yet; it first confirms the scripts that would be rolled back, "+
					"unless you run this again; see its output, and %s", dir.LogPath())
			case <-time.After(20 * time.Millisecond):
			}
		}
		if dir.IsLockedExclusive(statedir.ServerLock) {
			a.say("Other commands are at work, and keep a server until they end.")
		}
		return a.print(statusOf(dir))
	})
}

// environment has the variables of Temporal's own tools.
type environment map[string]string

func (e environment) Write(out io.Writer) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		fmt.Fprintf(out, "export %s=%s\n", name, text.ShellQuote(e[name]))
	}
}

func (a *app) serverEnvCommand() *cobra.Command {
	command := a.embeddedCommand("env", "Print the variables that let the temporal CLI into the embedded server", cobra.NoArgs, func(_ context.Context, dir statedir.Dir, _ []string) error {
		status, certificate := statusOf(dir), dir.CertificatePath()
		if !status.Running {
			return fmt.Errorf("no server runs for %s; start one with slipway server", dir)
		}
		return a.print(environment{
			"TEMPORAL_ADDRESS": status.Address, "TEMPORAL_NAMESPACE": session.Namespace, "TEMPORAL_TLS": "true", "TEMPORAL_TLS_SERVER_CA_CERT_PATH": certificate,
			"TEMPORAL_TLS_CLIENT_CERT_PATH": certificate, "TEMPORAL_TLS_CLIENT_KEY_PATH": certificate,
		})
	})
	command.Example = `  eval "$(slipway server env)" && temporal workflow list`
	return command
}

func (a *app) serverSetupCommand() *cobra.Command {
	var retention time.Duration
	command := &cobra.Command{
		Use: "setup", Short: "Make the namespace and the search attributes on an external Temporal", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if a.settings.Temporal.Address == "" {
				return usagef("the embedded server needs no setup; for another, set TEMPORAL_ADDRESS")
			}
			ctx := command.Context()
			s, err := session.Open(ctx, a.settings, session.Observer{})
			if err != nil {
				return err
			}
			defer s.Close()
			made, err := s.EnsureNamespace(ctx, retention)
			if err == nil {
				err = s.EnsureSearchAttributes(ctx)
			}
			if err != nil {
				return err
			}
			return a.print(setUp{Address: s.Address(), Namespace: s.Namespace(), Created: made})
		},
	}
	command.Flags().DurationVar(&retention, "retention", 30*24*time.Hour, "how long a new namespace keeps finished runs")
	return command
}

type setUp struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	Created   bool   `json:"created"`
}

func (s setUp) Write(out io.Writer) {
	fmt.Fprintf(out, "Namespace %s at %s is ready. Next: slipway worker\n", s.Namespace, s.Address)
}

func (a *app) rotateKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rotate-key [FILE]", Short: "Seal secrets to a new key from now on, or make the workers' first one", Args: cobra.MaximumNArgs(1),
		Long: `Put a new key before those in FILE, by default the workers' own. The earlier ones stay, since stored values are sealed to them.
Give the file to every worker before the next command; they need no restart.`,
		RunE: func(_ *cobra.Command, args []string) error {
			path := strings.Join(args, "")
			if path == "" && a.settings.Temporal.Address != "" {
				path = a.settings.KeyFile
			}
			if path == "" {
				dir, err := session.OpenStateDir(a.settings)
				path = dir.KeyPath()
				if err != nil {
					return err
				}
			}
			key, err := statedir.RotateKey(path)
			if err != nil {
				return err
			}
			return a.print(rotated{File: path, Recipient: key.Recipient()})
		},
	}
}

type rotated struct {
	File      string         `json:"file"`
	Recipient seal.Recipient `json:"public_key"`
}

func (r rotated) Write(out io.Writer) {
	fmt.Fprintf(out, "%s now starts with the key %s. Back the file up, and give it to every worker.\n", r.File, r.Recipient)
}
