package commands

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	hostsPerBatch = 100
	// These keep the result small. Failures are still listed when there is no more room for other findings.
	maxFindings             = 300
	maxFindingsWithFailures = 2 * maxFindings
)

// InspectWorkflow checks, from a worker, whether a run could work: the worker's keys and files, and then each host.
func InspectWorkflow(ctx workflow.Context, request protocol.InspectRequest) ([]protocol.InspectFinding, error) {
	options := wf.Options("check the worker's keys and files")
	_, workerErr := wf.Execute(ctx, options, protocol.CheckWorker, request.CheckWorkerRequest)
	findings := []protocol.InspectFinding{
		protocol.NewInspectFinding("keys and files", "the worker has what the spec needs", workerErr),
	}

	for from := 0; from < request.ServerCount; from += hostsPerBatch {
		batch := protocol.InspectHostsRequest{
			CheckWorkerRequest: request.CheckWorkerRequest,
			From:               from,
			To:                 min(from+hostsPerBatch, request.ServerCount),
			Upload:             request.Upload,
			Nonce:              workflow.GetInfo(ctx).WorkflowExecution.RunID,
		}
		summary := fmt.Sprintf("inspect servers %d to %d", from+1, batch.To)
		found, err := wf.Execute(ctx, wf.Options(summary), protocol.InspectHosts, batch)
		if err != nil {
			return nil, err
		}
		findings = appendFindings(findings, found)
	}
	return findings, nil
}

// appendFindings appends as many of the new findings as there is room for.
func appendFindings(findings, found []protocol.InspectFinding) []protocol.InspectFinding {
	for _, finding := range found {
		limit := maxFindings
		if finding.Result == protocol.InspectFailed {
			limit = maxFindingsWithFailures
		}
		if len(findings) < limit {
			findings = append(findings, finding)
		}
	}
	return findings
}
