package starter

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func (a *app) fipCommand() *cobra.Command {
	command := groupCommand("fip", "steer", "List and move floating IPs")
	list := a.listCommand("List the cluster's floating IPs, and who has them", func(name string, listing changeset.Listing) result {
		return render.FloatingIPs{Cluster: name, FloatingIPs: append([]changeset.FloatingIP{}, listing.FloatingIPs...)}
	})
	command.AddCommand(
		list,
		a.moveCommand("assign IP SERVER", "Move a floating IP, by name or address, to a server that is first made to answer there", 2),
		a.moveCommand("unassign IP", "Take a floating IP off its server", 1),
	)
	return command
}

func (a *app) moveCommand(use, short string, words int) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(words),
		RunE: func(command *cobra.Command, args []string) error {
			request := protocol.Request{Operation: cluster.MoveFloatingIP, Detail: command.Name() + " " + strings.Join(args, " ")}
			request.Subject, request.Servers = args[0], args[1:]
			return a.onProject(command.Context(), request, consent{})
		},
	}
	a.addClusterFlag(command)
	return command
}
