package starter

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) adoptCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "adopt SERVER[=NAME]...",
		Short: "Take over Hetzner servers that Slipway did not make",
		Long: `Take over Hetzner servers that Slipway did not make, as the spec's servers. NAME is a server's
present name or ID at Hetzner. It must accept the spec's SSH key. It is renamed and labelled, and nothing is run on it.
An existing host is only logged in to, so that slipway sync --confirm can probe it before any apply.`,
		Example: "  slipway state adopt db=old-database web-1=4711",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			flags.options.Adopt = map[string]string{}
			for _, arg := range args {
				server, name, _ := strings.Cut(arg, "=")
				if _, twice := flags.options.Adopt[server]; twice {
					return usagef("%s is named twice; one server of the spec is one machine", server)
				}
				flags.options.Adopt[server], flags.Servers = name, append(flags.Servers, server)
			}
			return a.takeOver(command.Context(), cluster.Adopt, flags, "Adopt them?")
		},
		ValidArgsFunction: a.complete(func(s *spec.Spec) []string { return s.Desired.ServerNames() }),
	}
	addIPFlag(command, &flags.ip)
	return command
}

func (a *app) recoverCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "recover",
		Short: "Rebuild the cluster's state from labels and on-host markers",
		Long: `Rebuild the cluster's state from its labels at Hetzner and the markers on its hosts, after Temporal's
database is lost. Nothing is run, made or deleted. Any older state is shut out of the Hetzner project from then on.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.takeOver(command.Context(), cluster.Recover, flags, "Recover the state?")
		},
	}
	addIPFlag(command, &flags.ip)
	command.Flags().StringVar(&flags.options.RecoverUID, "uid", "", "the cluster's `UID`, if the project holds several of one name")
	return command
}

func (a *app) takeOver(ctx context.Context, operation cluster.Operation, flags runFlags, question string) error {
	return a.onApply(ctx, flags, func(t *target, wanted application) error {
		if _, _, err := flags.resolve(&wanted.Desired); err != nil {
			return err
		}
		wanted.request.Operation = operation
		return t.carryOut(ctx, wanted, false, consent{question: question})
	})
}
