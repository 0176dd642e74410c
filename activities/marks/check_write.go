package marks

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/statemark"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// verificationLifetime is how long a worker trusts its last reading of a cluster's marks.
const verificationLifetime = 15 * time.Second

// CheckWrite is the worker's fence check, and needs the context of an activity. It verifies the marks before the
// worker's first write to a cluster, and again every so often. That stops the writes that no WriteStateMark has just
// preceded: those of a run that was open in a restored backup, and those of the publisher.
func (g *Guard) CheckWrite(ctx context.Context) error {
	return g.checkWrite(ctx, activity.GetInfo(ctx))
}

func (g *Guard) checkWrite(ctx context.Context, info activity.Info) error {
	clusterName, err := g.clusterNames.resolve(ctx, info)
	if err != nil || clusterName == "" {
		return err
	}

	last := g.verifications.of(clusterName)
	last.inProgress.Lock()
	defer last.inProgress.Unlock()
	if last.isFresh() {
		return nil
	}

	state, err := entity.Cluster(ctx, g.client, clusterName)
	if err != nil {
		return err
	}
	operation := activeOperation(state)
	exists := state.UnlessDestroyed().UID != ""
	if !exists || statemark.IgnoresMarks(operation) {
		return nil
	}

	looksDestroyed, err := g.verify(ctx, state, statemark.UsesHosts(operation))
	if looksDestroyed {
		return failure.Permanent.Errorf("the marks of this state's runs are gone, " +
			"so another copy of the state may have destroyed the cluster; " +
			"nothing is repaired or published until slipway apply builds it again, or slipway destroy forgets it")
	}
	return err
}

// activeOperation returns "" if no run is active.
func activeOperation(state cluster.State) cluster.Operation {
	run := state.ActiveRun()
	if run == nil {
		return ""
	}
	return run.Operation
}

// verifications has an entry for each cluster that the worker has written to.
type verifications struct {
	mutex     sync.Mutex
	byCluster map[string]*verification
}

func (v *verifications) of(clusterName string) *verification {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.byCluster[clusterName] == nil {
		v.byCluster[clusterName] = &verification{}
	}
	return v.byCluster[clusterName]
}

// verification records when the worker last found a cluster's state to be current.
type verification struct {
	// inProgress lets the many servers of a run share one reading.
	inProgress sync.Mutex
	// succeededAt is in Unix milliseconds. It uses the wall clock, since the monotonic one stops while a laptop sleeps.
	succeededAt atomic.Int64
}

func (v *verification) recordSuccess() { v.succeededAt.Store(time.Now().UnixMilli()) }

func (v *verification) isFresh() bool {
	succeededAt := time.UnixMilli(v.succeededAt.Load())
	return time.Since(succeededAt) < verificationLifetime
}
