package fleet

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	// batchDelay lets machines that boot together share one run.
	batchDelay = time.Second
	// maxRetryDelay limits the pause between attempts while another run holds the cluster.
	maxRetryDelay = 30 * time.Second
	// runTimeout is long, since the activity waits for the run, and a run may be paused.
	runTimeout = 31 * 24 * time.Hour
)

// runDueServers starts one run after another for the servers whose tasks are due.
//
// It waits for as long as another run holds the cluster. It does not repeat a run that has failed: the next apply
// does that, or the machine's next claim.
func runDueServers(ctx workflow.Context, registry *enrollment.Registry) {
	options := wf.Options("run the tasks of enrolled machines")
	options.StartToCloseTimeout = runTimeout

	delay := batchDelay
	for {
		if err := workflow.Await(ctx, registry.NeedsRun); err != nil {
			return
		}
		if err := workflow.Sleep(ctx, delay); err != nil {
			return
		}

		// Only long-running workers serve this activity, so that no command starts a run and leaves it unfinished.
		registry.BeginRun(workflow.Now(ctx))
		_, err := wf.Execute(ctx, options, protocol.RunEnrolled, registry.Cluster)
		if failure.KindOf(err) == failure.NotReady {
			registry.PostponeRun()
			delay = min(2*delay, maxRetryDelay)
			continue
		}

		registry.EndRun()
		delay = batchDelay
		if err != nil {
			workflow.GetLogger(ctx).Warn("enrolled machines are left to the next apply",
				"cluster", registry.Cluster, "error", failure.Message(err))
		}
	}
}
