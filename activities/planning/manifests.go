package planning

import (
	"context"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// readManifests reads only what is stored, so a plan is the same whether or not the Kubernetes API answers.
func (r *inputReader) readManifests(ctx context.Context) (err error) {
	if r.request.Operation != cluster.Apply {
		return nil
	}
	r.input.Manifests.Applied, err = r.readAppliedManifests(ctx)
	if err != nil {
		return err
	}

	// Without a kubeconfig the applied ones cannot be deleted, and --force is the way to give them up.
	if !r.input.Desired.HasKubeconfig() {
		r.input.Manifests.Abandon = r.request.Force
		return nil
	}
	r.input.Manifests.Wanted, err = r.readWantedManifests(ctx)
	return err
}

// readAppliedManifests derives what is in Kubernetes from the last change set that deployed anything.
func (r *inputReader) readAppliedManifests(ctx context.Context) ([]manifests.Item, error) {
	deployed := r.input.State.Deployed
	if deployed.ChangeSet == "" {
		return nil, nil
	}
	last, err := r.blobs.ChangeSet(ctx, r.request.Cluster, deployed.ChangeSet)
	if err != nil {
		return nil, err
	}
	return last.Work.Manifests.Inventory(deployed.Done), nil
}

func (r *inputReader) readWantedManifests(ctx context.Context) ([]manifests.Item, error) {
	if r.input.Desired.Kubernetes.ManifestsDigest == "" {
		return nil, nil
	}
	content, err := r.blobs.Manifests(ctx, r.request.Cluster, r.request.Credentials, r.key)
	if err != nil {
		return nil, err
	}

	// A cluster has no hash key before its first run, and no hashes to compare with either.
	if r.input.State.HashKey == "" {
		return content.Inventory(nil), nil
	}
	hashKey, err := r.key.Open(r.input.State.HashKey)
	if err != nil {
		return nil, failure.Permanent.Wrap(err)
	}
	return content.Inventory(hashKey), nil
}
