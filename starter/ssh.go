package starter

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/login"
	"github.com/slipway/slipway/internal/spec"
)

func newSSHCommand(a *app) *cobra.Command {
	var options spec.Options
	var tty bool
	command := &cobra.Command{
		Use:   "ssh SERVER [COMMAND...]",
		Short: "Log in to a server, or run a command there, checking its pinned host key",
		Long: `Log in to a server from this machine, or run a command there. Flags go before SERVER.

As with ssh, the command's words are joined for the host's shell, and its exit status is passed on.`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeServers(a),
		RunE: func(command *cobra.Command, args []string) error {
			words := args[1:]
			if optionalArg(words, 0) == "--" {
				words = words[1:]
			}
			isShell := len(words) == 0

			destination, err := login.Find(command.Context(), a.connector, args[0], options)
			if err != nil {
				return err
			}
			return destination.Run(command.Context(), a.console, strings.Join(words, " "), tty || isShell)
		},
	}

	addClusterFlag(command, a)
	addIPFlag(command, &options)
	command.Flags().BoolVarP(&tty, "tty", "t", false, "give the command a terminal")
	// What looks like a flag after SERVER belongs to the remote command.
	command.Flags().SetInterspersed(false)
	return command
}
