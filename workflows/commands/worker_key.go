package commands

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// WorkerKeyWorkflow returns the workers' public key, to which a command on another machine seals its secrets.
func WorkerKeyWorkflow(ctx workflow.Context) (seal.Recipient, error) {
	return wf.Execute(ctx, wf.Options("read the worker's public key"), protocol.ReadWorkerKey, protocol.None{})
}
