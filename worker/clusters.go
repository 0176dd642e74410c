package worker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/protocol"
)

// discoverEvery is the longest that a new cluster's first change waits for slipway server.
const discoverEvery = 500 * time.Millisecond

// serveEveryCluster polls the queues of each cluster that Temporal knows or comes to know, until ctx ends.
func (p *pool) serveEveryCluster(ctx context.Context) {
	served, lastError := map[string]bool{}, ""
	ticker := time.NewTicker(discoverEvery)
	defer ticker.Stop()
	for {
		err := p.serveNewClusters(ctx, served)
		if err != nil && ctx.Err() == nil && err.Error() != lastError && p.Log != nil {
			lastError = err.Error()
			p.Log.Warn("new clusters are not served yet", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (p *pool) serveNewClusters(ctx context.Context, served map[string]bool) error {
	names, err := listClusters(ctx, p.client)
	if err != nil {
		return err
	}
	for _, name := range names {
		for _, queue := range []string{protocol.RunQueue(name), protocol.MaintenanceQueue(name)} {
			if served[queue] {
				continue
			}
			if err := p.serveChanges(queue, scalePollers); err != nil {
				return err
			}
			served[queue] = true
		}
	}
	return nil
}

// listClusters includes those that have been destroyed, whose last events may have yet to be sent.
func listClusters(ctx context.Context, c client.Client) ([]string, error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{
		Query: fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus != 'ContinuedAsNew'", protocol.ClusterWorkflow),
	}
	var names []string
	for {
		page, err := c.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("listing the clusters: %w", err)
		}
		for _, execution := range page.GetExecutions() {
			names = append(names, strings.TrimPrefix(execution.GetExecution().GetWorkflowId(), protocol.ClusterID("")))
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return names, nil
		}
	}
}
