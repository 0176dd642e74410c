package cluster

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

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
		var news cluster.BackupStatus
		if outcomes.ReceiveAsync(&news) {
			state.Backups.Record(news)
		}
	}
}
