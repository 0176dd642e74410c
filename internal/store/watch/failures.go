package watch

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	failuresEvery = 3 * time.Second
	// serversPerLook keeps the cost of a look from growing with the cluster.
	serversPerLook = 64
)

// pollFailures looks now and then for what keeps failing in the run's workflows.
func (w *Watcher) pollFailures(ctx context.Context) {
	if time.Since(w.lookedAt) < failuresEvery {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	ids := slices.Concat(RunWorkflowIDs(w.view.Cluster, w.view.Run), w.nextUnfinishedServers())
	for _, failure := range w.view.Failures {
		ids = append(ids, failure.WorkflowID)
	}
	slices.Sort(ids)
	failures, err := entity.PendingFailures(ctx, w.client, slices.Compact(ids)...)
	// The other queries say so if Temporal does not answer.
	if err == nil {
		w.view.Failures = failures
	}
	w.lookedAt = time.Now()
}

// RunWorkflowIDs returns the IDs of the workflows that can hold up a run, apart from its servers'.
func RunWorkflowIDs(clusterName string, run protocol.RunProgress) []string {
	ids := []string{run.WorkflowID, protocol.ClusterID(clusterName), protocol.ConvergeID(clusterName, run.Number)}
	if run.Publishes {
		ids = append(ids, protocol.PublisherID(clusterName))
	}
	return ids
}

// nextUnfinishedServers goes on from where the last look has stopped.
func (w *Watcher) nextUnfinishedServers() []string {
	var ids []string
	for range w.servers {
		w.nextLook = (w.nextLook + 1) % len(w.servers)
		state := w.servers[w.nextLook].state
		if !w.inRun(state) || !state.Job.Done {
			ids = append(ids, protocol.ServerID(w.view.Cluster, state.Name))
		}
		if len(ids) == serversPerLook {
			break
		}
	}
	return ids
}
