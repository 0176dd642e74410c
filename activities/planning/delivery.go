package planning

import (
	"context"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// gatherDelivery asks nothing of Kubernetes, so a plan is the same whether or not its API answers.
func (a *activities) gatherDelivery(ctx context.Context, query protocol.ChangeSetRequest, input *changeset.Input) error {
	if query.Operation != cluster.Apply {
		return nil
	}
	last := input.State.Deployed
	if last.ChangeSet != "" {
		earlier, err := a.blobs.ChangeSet(ctx, query.Cluster, last.ChangeSet)
		if err != nil {
			return err
		}
		input.Manifests.Applied = earlier.Work.Manifests.Inventory(last.Done)
	}
	if !input.Desired.HasKubeconfig() || input.Desired.Kubernetes.ManifestsDigest == "" {
		input.Manifests.Abandon = query.Force && !input.Desired.HasKubeconfig()
		return nil
	}
	content, err := a.blobs.Manifests(ctx, query.Cluster, query.Credentials, a.key)
	var key []byte
	// A cluster has no key until its first run, and no hash to compare with either.
	if err == nil && input.State.HashKey != "" {
		key, err = a.key.Open(input.State.HashKey)
		err = failure.Permanent.Wrap(err)
	}
	input.Manifests.Wanted = content.Inventory(key)
	return err
}
