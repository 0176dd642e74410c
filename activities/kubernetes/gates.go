package kubernetes

import (
	"context"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// gateActivities are the activities of a convergence. They report a failure of the API in their results, and fail only
// if Temporal does or if trying again is of no use, as with a kubeconfig that this worker may not use.
type gateActivities struct {
	stored    storedState
	connector connector
}

func (a gateActivities) prepareConvergence(
	ctx context.Context, ref protocol.KubeRef,
) (protocol.PreparedConvergence, error) {
	var prepared protocol.PreparedConvergence
	ref, err := a.stored.resolve(ctx, ref)
	if err != nil {
		return prepared, err
	}
	want, err := a.stored.blobs.Desired(ctx, ref.Cluster, ref.Desired)
	if err != nil || !want.HasKubeconfig() {
		return prepared, err
	}
	prepared.StateMachine = new(converge.New(want.Kubernetes))

	_, err = a.stored.access(ctx, ref)
	if failure.KindOf(err) == noKubeconfig {
		prepared.NoKubeconfig = failure.Message(err)
		return prepared, nil
	}
	return prepared, err
}
