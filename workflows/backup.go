package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

// backupWorkflow takes no cluster and is not among the changes, so it works beside a run, and does not set an interrupted one going.
func backupWorkflow(ctx workflow.Context, clusterName string) (cluster.Backup, error) {
	options := bookkeeping("back up etcd")
	options.StartToCloseTimeout = 2 * time.Hour
	taken, err := persist(ctx, patience{subject: "etcd", limit: briefTimeout, waiting: new(string)}, options, protocol.TakeBackup, clusterName)
	news := cluster.Backups{Last: taken}
	if err != nil {
		news = cluster.Backups{Error: text.Line(protocol.Message(err), ledger.MaxReason), FailedAt: workflow.Now(ctx)}
	}
	ctx = uncancellable(ctx)
	// It fails only if the cluster's workflow has ended, and the backup is no worse for that.
	_ = workflow.SignalExternalWorkflow(ctx, protocol.ClusterID(clusterName), "", protocol.BackedUpSignal, news).Get(ctx, nil)
	return taken, err
}

func backupsWorkflow(ctx workflow.Context, clusterName string) ([]cluster.Backup, error) {
	return call(ctx, bookkeeping("list the backups"), protocol.ListBackups, clusterName)
}

// hearOfBackups keeps the cluster's record of its backups.
func hearOfBackups(ctx workflow.Context, state *cluster.State) {
	outcomes := workflow.GetSignalChannel(ctx, protocol.BackedUpSignal)
	workflow.Go(ctx, func(ctx workflow.Context) {
		for {
			var news cluster.Backups
			outcomes.Receive(ctx, &news)
			state.Backups.Learn(news)
		}
	})
}
