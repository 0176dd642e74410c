package entities

import (
	"context"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/digest"
)

// keepDelivery marks the last apply's manifests and charts, their inventory, and the way to the API that they went through.
func (a *activities) keepDelivery(ctx context.Context, state cluster.State, inUse, plans map[digest.Digest]bool) error {
	last := state.Delivered
	credentials, err := a.blobs.Credentials(ctx, state.Cluster, last.Credentials)
	plans[last.Plan], inUse[last.Credentials], inUse[last.Preview], inUse[credentials.Delivery] = true, true, true, true
	return err
}
