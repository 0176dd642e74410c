package entity

import (
	"context"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// SealedSamples returns a sealed value from each of the newest clusters, to try a key on.
// It reads what their workflows were started with, and so needs no worker.
func SealedSamples(ctx context.Context, c client.Client) (samples []seal.Sealed, err error) {
	const mostClusters = 20
	query := fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus = 'Running'", protocol.ClusterWorkflow)
	listed, err := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: mostClusters})
	if err != nil {
		return nil, err
	}
	for _, info := range listed.GetExecutions() {
		history := c.GetWorkflowHistory(ctx, info.GetExecution().GetWorkflowId(), "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		if !history.HasNext() {
			continue
		}
		first, err := history.Next()
		if IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var state cluster.State
		input := first.GetWorkflowExecutionStartedEventAttributes().GetInput()
		if converter.GetDefaultDataConverter().FromPayloads(input, &state) == nil && state.HashKey != "" {
			samples = append(samples, state.HashKey)
		}
	}
	return samples, nil
}
