package commands

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// ListBackupsWorkflow returns the stored backups of a cluster's etcd, newest first.
func ListBackupsWorkflow(ctx workflow.Context, clusterName string) ([]cluster.Backup, error) {
	return wf.Execute(ctx, wf.Options("list the backups"), protocol.ListBackups, clusterName)
}
