package run

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/workflows/internal/wf"
)

// livenessInterval is how long a terminated Server workflow can hold up a run in which nothing else happens.
const livenessInterval = 30 * time.Second

// coordinator is the loop that keeps a run's servers going until all of them have finished.
type coordinator struct {
	status  *status
	inbox   *inbox
	servers *servers
	slots   *rolloutSlots
}

// runServers returns true once every server has finished, and false if the run must continue as new first.
//
// It does one thing at a time, in the order of the cases below. So a command reaches the servers before anything else
// is started, and no message overtakes a server's assignment. A cancel does not end the loop: it is passed on to the
// servers, and the run waits for them to stop.
func (c *coordinator) runServers(ctx workflow.Context) (done bool, err error) {
	ctx = wf.Uncancellable(ctx)

	c.servers.skipUnselected()
	if c.servers.haveAllFinished() {
		return true, nil
	}

	livenessTimer := newLivenessTimer(ctx)
	for {
		c.inbox.handlePendingSignals(ctx)
		c.status.describe(ctx)

		switch {
		case c.servers.haveAllFinished():
			return true, nil
		case shouldContinueAsNew(ctx):
			return false, nil
		case c.servers.needNotifying():
			c.servers.notify(ctx)
		case c.servers.needAssigning():
			c.servers.assignNextBatch(ctx)
		case c.slots.hasWork():
			c.slots.advance(ctx)
		case livenessTimer.IsReady():
			c.checkLiveness(ctx)
			livenessTimer = newLivenessTimer(ctx)
		default:
			awaitUncancellable(ctx, func() bool { return c.hasWork(ctx) || livenessTimer.IsReady() })
		}
	}
}

func (c *coordinator) hasWork(ctx workflow.Context) bool {
	mustReturn := c.servers.haveAllFinished() || shouldContinueAsNew(ctx)
	return mustReturn || c.servers.needNotifying() || c.slots.hasWork()
}

// checkLiveness counts as failed the servers whose workflows have closed without a last report.
func (c *coordinator) checkLiveness(ctx workflow.Context) {
	lost, err := c.servers.findLost(ctx)
	// A workflow may have sent its last report and closed while the activity ran. That report must count first.
	c.inbox.handlePendingSignals(ctx)
	c.servers.recordResults(lost, err)
}

func newLivenessTimer(ctx workflow.Context) workflow.Future {
	return wf.NewTimer(ctx, livenessInterval, "check for terminated servers")
}
