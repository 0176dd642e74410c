package coordination

import (
	"context"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
)

// keepDelivery marks the last apply's manifests and charts, their inventory, and the ways to the API that have worked.
func (a *activities) keepDelivery(ctx context.Context, state cluster.State, inUse, plans map[digest.Digest]bool) error {
	if state.EarlierLogin != nil {
		plans[state.EarlierLogin.Plan], inUse[state.EarlierLogin.Credentials] = true, true
	}
	last := state.Delivered
	credentials, err := a.blobs.Credentials(ctx, state.Cluster, last.Credentials)
	plans[last.Plan], inUse[last.Credentials], inUse[last.Preview], inUse[credentials.Delivery] = true, true, true, true
	return err
}
