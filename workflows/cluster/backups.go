package cluster

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// receiveBackups records the outcomes of backups as their signals arrive. It runs in a coroutine of its own.
func (c *clusterWorkflow) receiveBackups(ctx workflow.Context) {
	outcomes := workflow.GetSignalChannel(ctx, protocol.BackedUpSignal)
	for {
		// A blocked Receive would take the signal out of the channel before this coroutine gets to run. If the workflow
		// continued as new in between, recordPendingBackups could not find the signal, and it would be lost.
		if err := workflow.Await(ctx, func() bool { return outcomes.Len() > 0 }); err != nil {
			return
		}
		c.recordPendingBackups(ctx)
	}
}

// recordPendingBackups records the outcomes that have arrived, and does not wait.
// It must be the last thing that the workflow does before it continues as new.
func (c *clusterWorkflow) recordPendingBackups(ctx workflow.Context) {
	outcomes := workflow.GetSignalChannel(ctx, protocol.BackedUpSignal)
	for outcomes.Len() > 0 {
		var outcome cluster.BackupStatus
		isReadable := outcomes.ReceiveAsync(&outcome)
		if isReadable {
			c.state.Backups.Record(outcome)
		}
	}
}
