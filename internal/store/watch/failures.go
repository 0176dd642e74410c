package watch

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	failurePollInterval = 3 * time.Second
	// maxServersPerPoll keeps the cost of a poll from growing with the cluster. The servers are taken in rotation.
	maxServersPerPoll = 64
)

// RunWorkflowIDs returns the IDs of the workflows whose failure would block a run, apart from those of its servers.
func RunWorkflowIDs(clusterName string, run protocol.RunProgress) []string {
	ids := []string{
		run.WorkflowID,
		protocol.ClusterID(clusterName),
		protocol.ConvergeID(clusterName, run.Number),
	}
	if run.Publishes {
		ids = append(ids, protocol.PublisherID(clusterName))
	}
	return ids
}

// failurePoller looks for what Temporal keeps retrying in a run's workflows.
type failurePoller struct {
	client   entity.Client
	lastPoll time.Time
	// lastServer is the index of the server at which the last poll stopped.
	lastServer int
}

// poll returns the run's current failures. If it is too early to look again, it returns those that the view has.
func (p *failurePoller) poll(ctx context.Context, view View, servers *serverPoller) []entity.Failure {
	if time.Since(p.lastPoll) < failurePollInterval {
		return view.Failures
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()

	ids := slices.Concat(RunWorkflowIDs(view.Cluster, view.Run), p.nextUnfinishedServers(view, servers.servers))
	// A workflow that is known to fail is checked every time, so that it does not drop out of the view by rotation.
	for _, failure := range view.Failures {
		ids = append(ids, failure.WorkflowID)
	}
	slices.Sort(ids)

	failures, err := entity.PendingFailures(ctx, p.client, slices.Compact(ids)...)
	p.lastPoll = time.Now()
	if err != nil {
		// If Temporal does not answer, the queries of the run report that.
		return view.Failures
	}
	return failures
}

// nextUnfinishedServers returns the workflow IDs of the next servers in the rotation.
func (p *failurePoller) nextUnfinishedServers(view View, servers []polledServer) []string {
	var ids []string
	for range servers {
		p.lastServer = (p.lastServer + 1) % len(servers)
		state := servers[p.lastServer].state
		if !hasFinished(state, &view.Run) {
			ids = append(ids, protocol.ServerID(view.Cluster, state.Name))
		}
		if len(ids) == maxServersPerPoll {
			break
		}
	}
	return ids
}
