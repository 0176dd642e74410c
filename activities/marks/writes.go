package marks

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/entity"
)

// longestPause is how long a worker may go without a write to a cluster before it reads the marks again.
const longestPause = 10 * time.Second

// checks has one check for each cluster that the worker has written to.
type checks struct {
	mutex     sync.Mutex
	byCluster map[string]*check
}

// check remembers when the worker last had reason to believe that its state is current.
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

func (c *check) isFresh() bool { return time.Since(time.UnixMilli(c.passed.Load())) < longestPause }

// CheckWrite verifies the marks before a worker's first write to a cluster, and again after a pause. That stops what
// does not begin with a check of its own: a run that was open in a restored backup, or a pass of the publisher.
func (m *Marks) CheckWrite(ctx context.Context) error {
	// Every workflow that writes has an ID of the form KIND/CLUSTER or KIND/CLUSTER/MORE.
	parts := strings.Split(activity.GetInfo(ctx).WorkflowExecution.ID, "/")
	if len(parts) < 2 {
		return nil
	}
	clusterName := parts[1]
	last := m.checks.of(clusterName)
	last.reading.Lock()
	defer last.reading.Unlock()
	if last.isFresh() {
		last.pass()
		return nil
	}
	state, err := entity.Cluster(ctx, m.client, clusterName)
	if err != nil || state.Living().UID == "" || isRecovering(state) {
		return err
	}
	active := state.Active()
	failsOver := active != nil && active.Operation == cluster.Move
	return m.Verify(ctx, state, !failsOver)
}
