package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func newDestroyCommand(a *app) *cobra.Command {
	request := protocol.Request{Operation: cluster.Destroy}
	command := &cobra.Command{
		Use:   "destroy",
		Short: "Delete what the cluster owns at Hetzner, and forget its existing hosts",
		Long: `Delete what the cluster owns at Hetzner, and list what still costs money. Volumes and images stay,
unless a flag says otherwise. With --server or --exclude, shared resources and the cluster's state stay too.
The load balancers and volumes that the cluster's Kubernetes has made count as the cluster's.
An existing host is never deleted: Slipway removes its own folder there, and forgets the host.`,
		Args: cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			return a.runner(c).Destroy(ctx, a.connector, request)
		}),
	}

	addClusterFlag(command, a)
	addFilterFlags(command, a, &request.Filter)
	addDetachFlag(command, a)
	addConflictFlags(command, a)
	addDeleteVolumesFlag(command, &request.Options)
	addDeleteImagesFlag(command, &request.Options)
	command.Flags().BoolVar(&request.Force, "force", false,
		"accept a token that sees none of the cluster's resources, and treat those that it does not see as deleted")
	return command
}
