package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
)

// keyWorkflow tells a command on another machine what to seal secrets to.
func keyWorkflow(ctx workflow.Context) (seal.Recipient, error) {
	return call(ctx, bookkeeping("read the worker's public key"), protocol.ReadWorkerKey, protocol.None{})
}
