package hetzner

import (
	"context"
	"maps"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// applyToProvisioned labels or deletes a load balancer or a volume that the cluster's Kubernetes has made. Such a
// resource never gets the owner's labels, with which an apply would take it for one that has left the spec.
func (p project) applyToProvisioned(ctx context.Context, step changeset.Step, r resource) error {
	actual := r.Base()
	if err := p.checkOwner(titleOf(step), actual.Labels, true); err != nil {
		return err
	}

	if step.Verb == changeset.VerbRelabel {
		labels := map[string]string{}
		maps.Copy(labels, actual.Labels)
		maps.Copy(labels, step.Labels)
		return ensureMetadata(ctx, r, actual.Name, labels)
	}
	if !p.Owner.HasProvisioned(actual.Labels) {
		return failure.Permanent.Errorf("%s has lost the label that says that it is this cluster's, so it is left alone; "+
			"run this again", titleOf(step))
	}
	return hetznerapi.IgnoreNotFound(r.delete(ctx, step))
}

// loadBalancer is one that Kubernetes has made. Slipway's own are the publisher's.
type loadBalancer struct {
	inventory.LoadBalancer
	metadataOnly
	api project
	raw *hcloud.LoadBalancer
}

func (p project) loadBalancerFor(ctx context.Context, step changeset.Step) (resource, error) {
	raw, _, err := p.LoadBalancer.GetByID(ctx, step.ID)
	if err != nil || raw == nil {
		return nil, err
	}
	return loadBalancer{LoadBalancer: hetznerapi.LoadBalancerOf(raw), api: p, raw: raw}, nil
}

func (b loadBalancer) setMetadata(ctx context.Context, name string, labels map[string]string) error {
	_, _, err := b.api.LoadBalancer.Update(ctx, b.raw, hcloud.LoadBalancerUpdateOpts{Name: name, Labels: labels})
	return err
}

func (b loadBalancer) delete(ctx context.Context, _ changeset.Step) error {
	result, _, err := b.api.LoadBalancer.DeleteWithResult(ctx, b.raw)
	return b.api.awaitAction(ctx, result.Action, err)
}
