package commands

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// KubeconfigWorkflow returns the cluster's kubeconfig, sealed to the key in the request.
func KubeconfigWorkflow(ctx workflow.Context, request protocol.KubeconfigRequest) (seal.Sealed, error) {
	return wf.Execute(ctx, wf.Options("seal the kubeconfig for a command"), protocol.ResealKubeconfig, request)
}
