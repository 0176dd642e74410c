package status

import (
	"slices"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/internal/store/runs"
	"github.com/slipway/slipway/internal/store/watch"
)

// failedQueries has the workflows that could not be queried because their code keeps failing.
type failedQueries []entity.Failure

// tolerate records the error of a query if the workflow is the cause, and returns any other error.
func (f *failedQueries) tolerate(workflowID string, err error) error {
	if !entity.IsQueryFailure(err) {
		return err
	}
	*f = append(*f, entity.QueryFailure(workflowID, err))
	return nil
}

// addUnexplained adds to Temporal's pending failures the failed queries of the workflows that have none. A pending
// failure says more than the error of a query.
func (f *failedQueries) addUnexplained(pending []entity.Failure) []entity.Failure {
	for _, query := range *f {
		explainsQuery := func(failure entity.Failure) bool { return failure.WorkflowID == query.WorkflowID }
		if !slices.ContainsFunc(pending, explainsQuery) {
			pending = append(pending, query)
		}
	}
	return pending
}

// workflowsToCheck returns the IDs of the workflows that may have a pending failure, sorted. An idle server that has
// answered its query has none.
func workflowsToCheck(c *runs.Cluster, servers []protocol.ServerState, failed failedQueries) []string {
	name := c.Name()
	ids := []string{protocol.ClusterID(name), protocol.PublisherID(name), protocol.FleetID(name)}
	if c.Active != nil {
		ids = append(ids, watch.RunWorkflowIDs(name, c.Active.RunProgress)...)
	}
	for _, server := range servers {
		if server.Job != nil && !server.Job.Done {
			ids = append(ids, protocol.ServerID(name, server.Name))
		}
	}
	for _, query := range failed {
		ids = append(ids, query.WorkflowID)
	}

	slices.Sort(ids)
	return slices.Compact(ids)
}
