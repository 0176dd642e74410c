package marks

import (
	"context"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
)

const maxResolvedExecutions = 256

// clusterResolver finds the cluster that an activity works on.
type clusterResolver struct {
	client client.Client
	// resolved saves a request to Temporal for each write. An execution's cluster never changes.
	resolved *lru.Cache[workflow.Execution, string]
}

func newClusterResolver(c client.Client) *clusterResolver {
	resolved, _ := lru.New[workflow.Execution, string](maxResolvedExecutions) // It fails only for a size below one.
	return &clusterResolver{client: c, resolved: resolved}
}

// resolve returns "" if the cluster is not known.
//
// Users can start a Run or a Sync under any workflow ID, such as "nightly" or "ci/blog", so the ID of those says
// nothing. Both set the cluster's search attribute before their first activity. All other workflows that write are
// started by Slipway, with an ID of the form KIND/CLUSTER or KIND/CLUSTER/MORE.
func (r *clusterResolver) resolve(ctx context.Context, info activity.Info) (string, error) {
	execution := info.WorkflowExecution
	workflowType := info.WorkflowType.Name
	if workflowType != protocol.RunWorkflow && workflowType != protocol.SyncWorkflow {
		return clusterInID(execution.ID), nil
	}
	cached, isCached := r.resolved.Get(execution)
	if isCached {
		return cached, nil
	}

	description, err := r.client.DescribeWorkflowExecution(ctx, execution.ID, execution.RunID)
	if err != nil {
		return "", err
	}
	attributes := description.GetWorkflowExecutionInfo().GetSearchAttributes().GetIndexedFields()
	attribute := attributes[protocol.ClusterAttribute]
	if attribute == nil {
		// A workflow goes on if it cannot set its attributes. The ID is right at least if Slipway has chosen it.
		return clusterInID(execution.ID), nil
	}

	var name string
	if err := converter.GetDefaultDataConverter().FromPayload(attribute, &name); err != nil {
		return "", err
	}
	r.resolved.Add(execution, name)
	return name, nil
}

// clusterInID returns the second segment of a workflow ID, or "" if it has only one.
func clusterInID(workflowID string) string {
	_, rest, _ := strings.Cut(workflowID, "/")
	name, _, _ := strings.Cut(rest, "/")
	return name
}
