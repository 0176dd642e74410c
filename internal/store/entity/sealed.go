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

const maxSampledClusters = 20

// SealedSamples returns one encrypted value from each of the newest clusters, with which a caller can test whether it
// has the right key. It reads the workflows' inputs from their histories, so it works before any worker has started.
func SealedSamples(ctx context.Context, c client.Client) ([]seal.Sealed, error) {
	listed, err := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		Query:    fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus = 'Running'", protocol.ClusterWorkflow),
		PageSize: maxSampledClusters,
	})
	if err != nil {
		return nil, err
	}

	var samples []seal.Sealed
	for _, info := range listed.GetExecutions() {
		sample, err := initialHashKey(ctx, c, info.GetExecution().GetWorkflowId())
		if err != nil {
			return nil, err
		}
		if sample != "" {
			samples = append(samples, sample)
		}
	}
	return samples, nil
}

// initialHashKey returns the encrypted hash key in a Cluster workflow's input. It returns "" if the workflow has been
// deleted since it was listed, or if its input has no such key.
func initialHashKey(ctx context.Context, c client.Client, workflowID string) (seal.Sealed, error) {
	history := c.GetWorkflowHistory(ctx, workflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	if !history.HasNext() {
		return "", nil
	}
	started, err := history.Next()
	if IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}

	var state cluster.State
	input := started.GetWorkflowExecutionStartedEventAttributes().GetInput()
	if err := converter.GetDefaultDataConverter().FromPayloads(input, &state); err != nil {
		return "", nil //nolint:nilerr // One unreadable cluster must not keep a worker from starting.
	}
	return state.HashKey, nil
}
