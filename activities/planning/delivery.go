package planning

import (
	"context"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// gatherDelivery asks nothing of Kubernetes, so a plan is the same whether or not its API answers.
func (a *activities) gatherDelivery(ctx context.Context, query protocol.PreviewQuery, input *changeset.Input) error {
	if query.Operation != cluster.Apply {
		return nil
	}
	if last := input.State.Delivered; last.Preview != "" {
		earlier, err := a.blobs.Preview(ctx, query.Cluster, last.Preview)
		if err != nil {
			return err
		}
		input.Delivery.Applied = earlier.Work.Delivery.Inventory(last.Done)
	}
	if !input.Plan.HasKubeconfig() || input.Plan.Kubernetes.Delivery == "" {
		input.Delivery.Abandon = query.Force && !input.Plan.HasKubeconfig()
		return nil
	}
	content, err := a.blobs.Delivery(ctx, query.Cluster, query.Credentials, a.key)
	var key []byte
	// A cluster has no key until its first run, and no hash to compare with either.
	if err == nil && input.State.HashKey != "" {
		key, err = a.key.Open(input.State.HashKey)
		err = failure.Permanent.Wrap(err)
	}
	input.Delivery.Wanted = content.Items(key)
	return err
}
