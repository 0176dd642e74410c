package starter

import (
	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/daemon"
	"github.com/slipway/slipway/internal/spec"
)

func newWorkerCommand(a *app) *cobra.Command {
	var options daemon.Options
	var allowLocal bool
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run only a worker, for an external Temporal",
		Long: `Run only a worker, for the Temporal at TEMPORAL_ADDRESS. It needs no spec and no task files.

Secrets are encrypted to SLIPWAY_KEY_FILE, or to key.txt in the state directory, so all workers need the same one.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := pinTemporalOfSpec(a); err != nil {
				return err
			}
			process := newDaemon(a, options)
			process.Session.AllowLocal = allowLocal
			return process.RunWorker(command.Context())
		},
	}
	addDaemonFlags(command, &options)
	command.Flags().BoolVar(&allowLocal, "allow-local", false,
		"run local tasks, kubeconfig plugins and ProxyCommand on this machine, as this user")
	return command
}

// pinTemporalOfSpec lets --file name the Temporal to work for. A worker does not look for the default spec.
func pinTemporalOfSpec(a *app) error {
	if len(a.connector.Specs.Files) == 0 {
		return nil
	}
	identity, err := spec.Identify(a.connector.Specs.Files...)
	if err != nil {
		return err
	}
	return a.connector.PinTemporal(identity)
}

func newDaemon(a *app, options daemon.Options) *daemon.Daemon {
	return &daemon.Daemon{
		Console:    a.console,
		Interrupts: a.interrupts,
		Session:    a.connector.SessionConfig(),
		Options:    options,
	}
}

// addDaemonFlags adds the flags that slipway server and slipway worker share.
func addDaemonFlags(command *cobra.Command, options *daemon.Options) {
	flags := command.Flags()
	flags.StringVar(&options.Metrics.Address, "metrics-listen", "",
		"serve /healthz, /readyz and /metrics at this `host:port`")
	flags.StringVar(&options.Enroll.Address, "enroll-listen", "", "let machines phone home at this `host:port`")
	flags.StringVar(&options.Enroll.CertFile, "enroll-cert", "",
		"the certificate `file` for --enroll-listen; needed unless that is on loopback")
	flags.StringVar(&options.Enroll.KeyFile, "enroll-key", "", "the `file` with the key of --enroll-cert")
	flags.StringVar(&options.LogFormat, "log-format", "text", "text or json")
	flags.StringVar(&options.LogLevel, "log-level", "info", "debug, info, warn or error")
	command.MarkFlagsRequiredTogether("enroll-cert", "enroll-key")
}
