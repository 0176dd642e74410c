package starter

import (
	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/doctor"
	"github.com/slipway/slipway/internal/cli/prepare"
)

func newDoctorCommand(a *app) *cobra.Command {
	var options prepare.Options
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the spec, Temporal, the worker, the token, the keys and every host",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return doctor.Run(command.Context(), a.connector, options)
		},
	}
	addSelectionFlags(command, a, &options.Selection)
	addIPFlag(command, &options.Spec)
	return command
}
