package starter

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/internal/store/watch"
)

// answeringServers returns a state for each name. It is blank for a server whose workflow keeps failing.
func (t *target) answeringServers(
	ctx context.Context, names []string, parts protocol.StatusFilter,
) (servers []protocol.ServerState, unanswered []entity.Failure, err error) {
	servers, err = entity.FilteredServers(ctx, t.session, t.state.Cluster, names, parts)
	if !entity.IsQueryFailure(err) {
		return servers, nil, err
	}
	for i, name := range names {
		servers[i], err = entity.Server(ctx, t.session, t.state.Cluster, name, parts)
		if entity.IsQueryFailure(err) {
			servers[i] = entity.EmptyServer(t.state.Cluster, name)
			unanswered = append(unanswered, entity.QueryFailure(protocol.ServerID(t.state.Cluster, name), err))
		} else if err != nil {
			return nil, nil, err
		}
	}
	return servers, unanswered, nil
}

// explainUnanswered turns the error of a query into the reason why its workflow fails.
func (t *target) explainUnanswered(ctx context.Context, workflowID string, queryErr error) error {
	failure := entity.QueryFailure(workflowID, queryErr)
	// Without this, the query's own error is still worth telling.
	failures, _ := entity.PendingFailures(ctx, t.session, workflowID)
	if len(failures) > 0 {
		failure = failures[len(failures)-1]
	}
	return fmt.Errorf("%s; its state is kept, so run the version of Slipway that last worked with it, or a newer one", failure)
}

// findFailures returns what keeps failing in the cluster's workflows. unanswered are those that no query has reached.
func (t *target) findFailures(
	ctx context.Context, servers []protocol.ServerState, unanswered []entity.Failure,
) ([]entity.Failure, error) {
	name := t.state.Cluster
	ids := []string{protocol.ClusterID(name), protocol.PublisherID(name), protocol.FleetID(name)}
	if t.active != nil {
		ids = append(ids, watch.RunWorkflowIDs(name, *t.active.Progress)...)
	}
	for _, server := range servers {
		if server.Job != nil && !server.Job.Done {
			ids = append(ids, protocol.ServerID(name, server.Name))
		}
	}
	for _, failure := range unanswered {
		ids = append(ids, failure.WorkflowID)
	}
	slices.Sort(ids)
	failures, err := entity.PendingFailures(ctx, t.session, slices.Compact(ids)...)
	for _, silent := range unanswered {
		explains := func(failure entity.Failure) bool { return failure.WorkflowID == silent.WorkflowID }
		if !slices.ContainsFunc(failures, explains) {
			failures = append(failures, silent)
		}
	}
	return failures, err
}

// watchFailures says once what keeps failing in the workflows, until the returned function is called.
func (t *target) watchFailures(ctx context.Context, workflowIDs ...string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() { t.tellFailures(ctx, workflowIDs) })
	return func() {
		cancel()
		telling.Wait()
	}
}

func (t *target) tellFailures(ctx context.Context, workflowIDs []string) {
	told := map[string]bool{}
	for sleep(ctx, 3*time.Second) == nil {
		// The wait for the result tells of Temporal's own errors.
		failures, _ := entity.PendingFailures(ctx, t.session, workflowIDs...)
		for _, failure := range failures {
			message := failure.Subject() + " keeps failing: " + failure.LastMessage
			if !told[message] {
				t.say("%s", message)
			}
			told[message] = true
		}
	}
}
