package worker

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/protocol"
)

// discoveryInterval is the longest that a new cluster's first change waits until "slipway server" polls its queue.
const discoveryInterval = 500 * time.Millisecond

// clusterDiscovery starts workers for the queues of every cluster that Temporal knows, as the clusters appear.
type clusterDiscovery struct {
	client client.Client
	// log may be nil.
	log         *slog.Logger
	startWorker func(queue string) error

	servedQueues map[string]bool
	lastWarning  string
}

func newClusterDiscovery(c client.Client, log *slog.Logger, startWorker func(queue string) error) *clusterDiscovery {
	return &clusterDiscovery{
		client:       c,
		log:          log,
		startWorker:  startWorker,
		servedQueues: map[string]bool{},
	}
}

// run returns when the context ends.
func (d *clusterDiscovery) run(ctx context.Context) {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		err := d.serveNewClusters(ctx)
		if err != nil && ctx.Err() == nil {
			d.warnUnlessRepeated(err)
		}
	}, discoveryInterval)
}

func (d *clusterDiscovery) warnUnlessRepeated(err error) {
	if d.log == nil || err.Error() == d.lastWarning {
		return
	}
	d.lastWarning = err.Error()
	d.log.Warn("new clusters are not served yet", "error", err)
}

func (d *clusterDiscovery) serveNewClusters(ctx context.Context) error {
	clusters, err := listClusters(ctx, d.client)
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		for _, queue := range []string{protocol.RunQueue(cluster), protocol.MaintenanceQueue(cluster)} {
			if d.servedQueues[queue] {
				continue
			}
			if err := d.startWorker(queue); err != nil {
				return err
			}
			d.servedQueues[queue] = true
		}
	}
	return nil
}

// listClusters includes destroyed clusters, whose last events may not have been sent yet.
func listClusters(ctx context.Context, c client.Client) ([]string, error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{
		Query: fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus != 'ContinuedAsNew'", protocol.ClusterWorkflow),
	}
	idPrefix := protocol.ClusterID("")

	var names []string
	for {
		page, err := c.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("listing the clusters: %w", err)
		}
		for _, execution := range page.GetExecutions() {
			names = append(names, strings.TrimPrefix(execution.GetExecution().GetWorkflowId(), idPrefix))
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return names, nil
		}
	}
}
