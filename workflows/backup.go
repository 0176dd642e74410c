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
		// A blocked Receive would take the signal out of the channel, where drainBackups could no longer find it.
		for workflow.Await(ctx, func() bool { return outcomes.Len() > 0 }) == nil {
			drainBackups(ctx, state)
		}
	})
}

// drainBackups takes the outcomes that have arrived. It must also come last before the workflow continues as new.
func drainBackups(ctx workflow.Context, state *cluster.State) {
	outcomes := workflow.GetSignalChannel(ctx, protocol.BackedUpSignal)
	for outcomes.Len() > 0 {
		var news cluster.Backups
		if outcomes.ReceiveAsync(&news) {
			state.Backups.Learn(news)
		}
	}
}
