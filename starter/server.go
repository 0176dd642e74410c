package starter

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/admin"
	"github.com/slipway/slipway/internal/cli/daemon"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/statedir"
)

func newServerCommand(a *app) *cobra.Command {
	var wanted statedir.Endpoint
	var options daemon.Options
	command := &cobra.Command{
		Use:   "server",
		Short: "Keep the embedded Temporal, Temporal Web and a worker running",
		Long: `Keep the embedded Temporal, Temporal Web and a worker running, on loopback.

Other commands with the same state directory use it, and their runs continue after they have exited.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return newDaemon(a, options).RunServer(command.Context(), wanted)
		},
	}

	addDaemonFlags(command, &options)
	flags := command.Flags()
	flags.IntVar(&wanted.Port, "port", 0, "Temporal's `port` (default: the last one used, or a free one)")
	flags.IntVar(&wanted.WebPort, "web-port", 0, "Temporal Web's `port` (default: the last one used, or a free one)")
	flags.BoolVar(&wanted.OnDemand, session.OnDemandFlag, false, "")
	flags.Lookup(session.OnDemandFlag).Hidden = true

	command.AddCommand(
		newServerStatusCommand(a), newServerStopCommand(a), newServerEnvCommand(a),
		newServerBackupCommand(a), newServerRestoreCommand(a), newServerResetCommand(a),
		newServerSetupCommand(a), newServerRotateKeyCommand(a),
	)
	return command
}

// withEmbeddedServer returns the RunE of a command that manages the embedded server, and does not start it.
func withEmbeddedServer(a *app, run func(ctx context.Context, server admin.Server, args []string) error) runFunc {
	return func(command *cobra.Command, args []string) error {
		server, err := admin.OpenServer(a.console, a.connector.Settings)
		if err != nil {
			return err
		}
		return run(command.Context(), server, args)
	}
}

func newServerStatusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show whether the embedded server runs, and where; exits with 1 if it does not",
		Args:  cobra.NoArgs,
		RunE: withEmbeddedServer(a, func(_ context.Context, server admin.Server, _ []string) error {
			return server.ShowStatus()
		}),
	}
}

func newServerStopCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop slipway server; unfinished runs continue at its next start",
		Args:  cobra.NoArgs,
		RunE: withEmbeddedServer(a, func(ctx context.Context, server admin.Server, _ []string) error {
			return server.Stop(ctx)
		}),
	}
}

func newServerEnvCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the variables with which the temporal CLI connects to the embedded server",
		Example: `  eval "$(slipway server env)" && temporal workflow list`,
		Args:    cobra.NoArgs,
		RunE: withEmbeddedServer(a, func(_ context.Context, server admin.Server, _ []string) error {
			return server.ShowEnvironment()
		}),
	}
}

func newServerBackupCommand(a *app) *cobra.Command {
	var publicKeys []string
	var force bool
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write all state, with its keys, to one encrypted file; the server may be running",
		Args:  cobra.ExactArgs(1),
		RunE: withEmbeddedServer(a, func(ctx context.Context, server admin.Server, args []string) error {
			return server.Backup(ctx, args[0], publicKeys, force)
		}),
	}
	flags := command.Flags()
	flags.StringArrayVar(&publicKeys, "recipient", nil,
		"encrypt to this age public `key`, and not with a passphrase; can be repeated")
	flags.BoolVar(&force, "force", false, "replace the file if it exists")
	return command
}

func newServerRestoreCommand(a *app) *cobra.Command {
	var keyFile string
	var force bool
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in the state directory",
		Args:  cobra.ExactArgs(1),
		RunE: withEmbeddedServer(a, func(ctx context.Context, server admin.Server, args []string) error {
			return server.Restore(ctx, args[0], keyFile, force)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&keyFile, "identity", "", "decrypt it with the age key in this `file`, and not with a passphrase")
	flags.BoolVar(&force, "force", false, "move any state that is there to a folder of its own")
	return command
}

func newServerResetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "reset",
		Short: "Move the database and the key aside, when one is lost and there is no backup",
		Args:  cobra.NoArgs,
		RunE: withEmbeddedServer(a, func(ctx context.Context, server admin.Server, _ []string) error {
			return server.Reset(ctx)
		}),
	}
}

func newServerSetupCommand(a *app) *cobra.Command {
	var retention time.Duration
	command := &cobra.Command{
		Use:   "setup",
		Short: "Create the namespace and the search attributes on an external Temporal",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := admin.SetUpNamespace(command.Context(), a.connector.SessionConfig(), retention)
			return a.printResult(result, err)
		},
	}
	command.Flags().DurationVar(&retention, "retention", 30*24*time.Hour, "how long a new namespace keeps finished runs")
	return command
}

func newServerRotateKeyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "rotate-key [FILE]",
		Short: "Encrypt secrets to a new key from now on, or create the workers' first one",
		Long: `Put a new key before those in FILE, which is by default the workers' key file. The earlier keys stay,
since stored values are encrypted to them.

Give the file to every worker before the next command; they need no restart.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			result, err := admin.RotateKey(a.connector.Settings, optionalArg(args, 0))
			return a.printResult(result, err)
		},
	}
}
