// Package backup holds the Backup workflow, which takes one snapshot of a cluster's etcd. A command or the cluster's
// backup Schedule starts it.
package backup

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// snapshotTimeout limits one attempt to take the snapshot and store it.
const snapshotTimeout = 2 * time.Hour

// Workflow takes a backup, and reports its result to the Cluster workflow. It does not lock the cluster, so it works
// beside a run. It uses only the main queue, so it does not resume an interrupted run either.
func Workflow(ctx workflow.Context, clusterName string) (cluster.Backup, error) {
	options := wf.Options("back up etcd")
	options.StartToCloseTimeout = snapshotTimeout
	policy := wf.RetryPolicy{Subject: "etcd", Timeout: wf.BriefTimeout, WaitingFor: new(string)}
	backup, err := wf.ExecuteWithRetry(ctx, policy, options, protocol.TakeBackup, clusterName)

	status := cluster.BackupStatus{Last: backup}
	if err != nil {
		status = cluster.BackupStatus{
			Error:    text.Line(failure.Message(err), ledger.MaxReason),
			FailedAt: workflow.Now(ctx),
		}
	}
	report(wf.Uncancellable(ctx), clusterName, status)
	return backup, err
}

func report(ctx workflow.Context, clusterName string, status cluster.BackupStatus) {
	signal := workflow.SignalExternalWorkflow(ctx, protocol.ClusterID(clusterName), "", protocol.BackedUpSignal, status)

	// The signal fails only if the Cluster workflow has ended, which does not affect the backup.
	_ = signal.Get(ctx, nil)
}
