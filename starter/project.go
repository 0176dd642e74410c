package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// onProject carries out a request that needs the state and the Hetzner project, but no spec.
func (a *app) onProject(ctx context.Context, request protocol.Request, c consent) error {
	return a.onCluster(ctx, func(t *target) error {
		if _, err := request.Select(cluster.Names(t.state.Roster)); err != nil {
			return usageError{err}
		}
		request.Cluster, request.RequestedBy = t.state.Cluster, whoAsks()
		return t.carryOut(ctx, application{request: request}, false, c)
	})
}

// listCommand shows a part of what the cluster has at Hetzner right now.
func (a *app) listCommand(short string, pick func(clusterName string, listing changeset.Listing) result) *cobra.Command {
	command := &cobra.Command{
		Use: "list", Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.onCluster(ctx, func(t *target) error {
				request := protocol.Request{Cluster: t.state.Cluster, Operation: cluster.List}
				if err := t.store(ctx, application{}, &request); err != nil {
					return err
				}
				_, result, err := t.preview(ctx, request)
				if err != nil {
					return err
				}
				return t.print(pick(request.Cluster, result.Work.Listing))
			})
		},
	}
	a.addClusterFlag(command)
	return command
}
