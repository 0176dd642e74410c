package marks

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// recheckAfter is how long a worker trusts its last reading of a cluster's marks.
const recheckAfter = 15 * time.Second

// checks has one check for each cluster that the worker has written to.
type checks struct {
	mutex     sync.Mutex
	byCluster map[string]*check
}

// check remembers when the worker last found its state to be current.
type check struct {
	// reading lets the many servers of a run share one reading.
	reading sync.Mutex
	// passed is by the wall clock, in Unix milliseconds, since only that goes on while a laptop sleeps.
	passed atomic.Int64
}

func (c *checks) of(clusterName string) *check {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.byCluster[clusterName] == nil {
		c.byCluster[clusterName] = new(check)
	}
	return c.byCluster[clusterName]
}

func (c *check) pass() { c.passed.Store(time.Now().UnixMilli()) }

func (c *check) isFresh() bool { return time.Since(time.UnixMilli(c.passed.Load())) < recheckAfter }

// CheckWrite verifies the marks before a worker's first write to a cluster, and again every so often. That stops what
// has no check of its own: a run that was open in a restored backup, or a pass of the publisher.
func (m *Guard) CheckWrite(ctx context.Context) error {
	// Slipway's own IDs have the form KIND/CLUSTER or KIND/CLUSTER/MORE.
	// A run that was started under another ID is checked when it leaves its mark, and in its servers' workflows.
	parts := strings.Split(activity.GetInfo(ctx).WorkflowExecution.ID, "/")
	if len(parts) < 2 {
		return nil
	}
	clusterName := parts[1]
	last := m.checks.of(clusterName)
	last.reading.Lock()
	defer last.reading.Unlock()
	if last.isFresh() {
		return nil
	}
	state, err := entity.Cluster(ctx, m.client, clusterName)
	if err != nil || state.UnlessDestroyed().UID == "" || isRecovering(state) {
		return err
	}
	active := state.ActiveRun()
	failsOver := active != nil && active.Operation == cluster.MoveFloatingIP
	gone, err := m.verify(ctx, state, !failsOver)
	if gone {
		return failure.Permanent.Errorf("the marks of this state's runs are gone, so another copy of the state may have destroyed the cluster; " +
			"nothing is repaired or published until slipway apply builds it again, or slipway destroy forgets it")
	}
	return err
}
