package starter

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/status"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
)

func newStatusCommand(a *app) *cobra.Command {
	var filter cluster.Filter
	var pagePath string
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each server and task as last seen",
		Args:  cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			return status.Show(ctx, c, filter, pagePath)
		}),
	}

	addClusterFlag(command, a)
	addFilterFlags(command, a, &filter)
	command.Flags().StringVar(&pagePath, "html", "",
		"also write a page with the DAG, a timeline and the gates to this `file`")
	return command
}

func newHistoryCommand(a *app) *cobra.Command {
	var filter cluster.Filter
	command := &cobra.Command{
		Use:   "history",
		Short: "List the cluster's runs or, with --server, a server's events",
		Args:  cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			return status.ShowHistory(ctx, c, filter)
		}),
	}

	addClusterFlag(command, a)
	addFilterFlags(command, a, &filter)
	return command
}
