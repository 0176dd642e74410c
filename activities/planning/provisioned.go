package planning

import (
	"context"

	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/kubernetes/provisioned"
)

// ProvisionedReader asks a cluster's Kubernetes about its load balancers and volumes. An API that does not answer is
// no error.
type ProvisionedReader func(ctx context.Context, cluster string) (provisioned.Objects, error)

// readProvisioned is for a destroy that ends a Kubernetes. It reads Hetzner before the API, so that the API knows of
// everything that Hetzner has listed.
func (r *inputReader) readProvisioned(ctx context.Context) error {
	state := r.input.State
	if !r.request.DestroysCluster() || r.input.Project == nil || state.Desired == "" {
		return nil
	}
	applied, err := r.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil || !provisioned.EndsWithServers(applied) {
		return err
	}

	api, err := r.hetznerClients.Open(hetzneraccess.Account{Access: r.request.Hetzner, Owner: state.Owner})
	if err != nil {
		return err
	}
	r.input.Project.LoadBalancers, err = api.ReadLoadBalancers(ctx)
	if err != nil {
		return err
	}

	r.input.Provisioned = &provisioned.Objects{}
	if provisioned.HasCandidates(r.input.Project) {
		*r.input.Provisioned, err = r.askKubernetes(ctx, state.Cluster)
	}
	return err
}
