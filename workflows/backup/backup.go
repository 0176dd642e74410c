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

// Workflow takes no cluster and is not among the changes, so it works beside a run, and does not set an interrupted one going.
func Workflow(ctx workflow.Context, clusterName string) (cluster.Backup, error) {
	options := wf.Options("back up etcd")
	options.StartToCloseTimeout = 2 * time.Hour
	taken, err := wf.ExecuteWithRetry(ctx, wf.RetryPolicy{Subject: "etcd", Timeout: wf.BriefTimeout, WaitingFor: new(string)}, options, protocol.TakeBackup, clusterName)
	news := cluster.BackupStatus{Last: taken}
	if err != nil {
		news = cluster.BackupStatus{Error: text.Line(failure.Message(err), ledger.MaxReason), FailedAt: workflow.Now(ctx)}
	}
	ctx = wf.Uncancellable(ctx)
	// It fails only if the cluster's workflow has ended, and the backup is no worse for that.
	_ = workflow.SignalExternalWorkflow(ctx, protocol.ClusterID(clusterName), "", protocol.BackedUpSignal, news).Get(ctx, nil)
	return taken, err
}
