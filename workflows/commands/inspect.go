package commands

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	visitBatch = 100
	// maxFindings keeps the result small. Failures have as many places again to themselves.
	maxFindings = 300
)

// InspectWorkflow checks from the worker whether a run could work. It uses the queue that
// changes nothing, so that asking sets no unfinished run going.
func InspectWorkflow(ctx workflow.Context, inspection protocol.InspectRequest) ([]protocol.InspectFinding, error) {
	_, err := wf.Execute(ctx, wf.Options("check the worker's keys and files"), protocol.CheckWorker, inspection.CheckWorkerRequest)
	findings := []protocol.InspectFinding{protocol.NewInspectFinding("keys and files", "the worker has what the spec needs", err)}
	for from := 0; from < inspection.ServerCount; from += visitBatch {
		visit := protocol.InspectHostsRequest{
			CheckWorkerRequest: inspection.CheckWorkerRequest, From: from, To: min(from+visitBatch, inspection.ServerCount),
			Upload: inspection.Upload, Nonce: workflow.GetInfo(ctx).WorkflowExecution.RunID,
		}
		found, err := wf.Execute(ctx, wf.Options(fmt.Sprintf("visit servers %d to %d", from+1, visit.To)), protocol.InspectHosts, visit)
		if err != nil {
			return nil, err
		}
		for _, finding := range found {
			if len(findings) < maxFindings || finding.Result == protocol.InspectFailed && len(findings) < 2*maxFindings {
				findings = append(findings, finding)
			}
		}
	}
	return findings, nil
}
