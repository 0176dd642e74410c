package starter

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/cli/runner"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func newFloatingIPCommand(a *app) *cobra.Command {
	assign := newMoveFloatingIPCommand(a, "assign")
	assign.Use = "assign IP SERVER"
	assign.Short = "Configure a floating IP, given by name or address, on a server, and then move it there"
	assign.Args = cobra.ExactArgs(2)

	unassign := newMoveFloatingIPCommand(a, "unassign")
	unassign.Use = "unassign IP"
	unassign.Short = "Take a floating IP off its server"
	unassign.Args = cobra.ExactArgs(1)

	return newParentCommand("fip", "List and move floating IPs", newFloatingIPListCommand(a), assign, unassign)
}

func newFloatingIPListCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the cluster's floating IPs, and the servers that they are assigned to",
		Args:  cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			listing, err := prepare.ListHetznerProject(ctx, c)
			if err != nil {
				return err
			}
			return a.console.Print(render.FloatingIPs{Cluster: c.Name(), FloatingIPs: nonNil(listing.FloatingIPs)})
		}),
	}
	addClusterFlag(command, a)
	return command
}

// newMoveFloatingIPCommand returns a command that moves the floating IP in its first argument to the server in its
// second, or to no server.
func newMoveFloatingIPCommand(a *app, name string) *cobra.Command {
	command := &cobra.Command{
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, args []string) error {
			move := protocol.Request{Operation: cluster.MoveFloatingIP, Detail: name + " " + strings.Join(args, " ")}
			move.Subject = args[0]
			move.Servers = args[1:]

			request, err := prepare.ForHetznerProject(c, move)
			if err != nil {
				return err
			}
			return a.runner(c).PlanAndRun(ctx, request, runner.Approval{})
		}),
	}
	addClusterFlag(command, a)
	addConflictFlags(command, a)
	return command
}
