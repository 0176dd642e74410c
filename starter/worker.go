package starter

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/worker"
)

func (a *app) workerCommand() *cobra.Command {
	var allowLocal bool
	var flags serviceFlags
	command := &cobra.Command{
		Use:     "worker",
		GroupID: "serve",
		Short:   "Run only a worker, for an external Temporal",
		Long: `Run only a worker, for the Temporal at TEMPORAL_ADDRESS. It needs no spec and no task files.

Secrets are sealed to SLIPWAY_KEY_FILE, or to key.txt in the state directory, so all workers need the same one.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.work(command.Context(), allowLocal, flags) },
	}
	command.Flags().BoolVar(&allowLocal, "allow-local", false, "run tasks with mode local on this machine, as this user")
	addServiceFlags(command, &flags)
	return command
}

func (a *app) work(ctx context.Context, allowLocal bool, flags serviceFlags) error {
	if len(a.files) > 0 {
		identity, err := spec.Identify(a.files...)
		if err != nil {
			return err
		}
		if err := a.settings.PinTemporal(identity.TemporalAddress, identity.TemporalNamespace); err != nil {
			return usageError{err}
		}
	}
	if a.settings.Temporal.Address == "" {
		return usagef("a worker needs a Temporal to work for; set TEMPORAL_ADDRESS, or run slipway server for the embedded one")
	}
	offered, err := flags.open(ctx, a.progress)
	if err != nil {
		return err
	}
	s, err := session.Open(ctx, a.settings, offered.Observer)
	if err != nil {
		return err
	}
	defer s.Close()
	s.AllowLocal = allowLocal
	if err := s.EnsureSearchAttributes(ctx); err != nil {
		return err
	}
	if err := s.Work(ctx, worker.Options{ServeWorkflows: true, ServeChanges: true, ServeSchedules: true}); err != nil {
		return err
	}
	return offered.run(ctx, a, s, func(at endpoints) error {
		return a.print(working{Address: s.Address(), Namespace: s.Namespace(), endpoints: at})
	})
}

type working struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	endpoints
}

func (w working) Write(out io.Writer) {
	w.write(out)
	fmt.Fprintf(out, "Ready: working for namespace %s at %s. Stop with Ctrl-C; running scripts go on.\n", w.Namespace, w.Address)
}
