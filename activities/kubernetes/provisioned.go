package kubernetes

import (
	"context"
	"fmt"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/provisioned"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// ReadProvisioned asks the API of the last apply about its load balancers and volumes. If that does not answer, the
// result says why. It fails only if Temporal does, or if ctx ends.
func (r DryRunner) ReadProvisioned(ctx context.Context, clusterName string) (provisioned.Objects, error) {
	found, err := r.connector.findAccess(ctx, protocol.KubeRef{Cluster: clusterName})
	if failure.KindOf(err) != "" {
		return provisioned.Objects{Error: failure.Message(err)}, ctx.Err()
	}
	if err != nil {
		return provisioned.Objects{}, err
	}

	loginCtx, cancelLogin := context.WithTimeout(ctx, loginTimeout)
	defer cancelLogin()
	conn, err := r.connector.connect(loginCtx, found)
	if err != nil {
		return provisioned.Objects{Error: failure.Message(err)}, ctx.Err()
	}
	defer conn.close()

	objects, err := conn.api.Provisioned(ctx)
	if err != nil {
		objects.Error = conn.api.Explain(err)
	}
	return objects, ctx.Err()
}

// serviceActivities delete the Services whose load balancers a destroy removes.
type serviceActivities struct {
	stored    storedState
	connector connector
}

func (a serviceActivities) deleteServices(
	ctx context.Context, request protocol.DeleteServicesRequest,
) (protocol.DeleteServicesResult, error) {
	var result protocol.DeleteServicesResult
	destroy, err := a.stored.blobs.ChangeSet(ctx, request.Cluster, request.ChangeSet)
	if err != nil {
		return result, err
	}
	conn, err := a.connector.open(ctx, protocol.KubeRef{Cluster: request.Cluster})
	if err != nil {
		return result, err
	}
	defer conn.close()

	for _, service := range destroy.Work.DeleteServices {
		isPending := false
		if request.Release {
			err = conn.api.ReleaseService(ctx, service)
		} else {
			isPending, err = conn.api.DeleteAndHoldService(ctx, service)
		}

		switch {
		case err != nil && kubeclient.IsUnavailable(err):
			return result, failure.Unreachable.Errorf("%s", conn.api.Explain(err))
		case err != nil:
			result.Refusals = append(result.Refusals, fmt.Sprintf("Service %s: %s", service, conn.api.Explain(err)))
		case isPending:
			result.Pending = append(result.Pending, service.String())
		}
	}
	return result, ctx.Err()
}
