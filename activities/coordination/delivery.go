package coordination

import (
	"context"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
)

// keepDelivery marks the last apply's manifests and charts, their inventory, and the ways to the API that have worked.
func (a *activities) keepDelivery(ctx context.Context, state cluster.State, inUse, plans map[digest.Digest]bool) error {
	if state.FallbackLogin != nil {
		plans[state.FallbackLogin.Desired], inUse[state.FallbackLogin.Credentials] = true, true
	}
	last := state.Deployed
	credentials, err := a.blobs.Credentials(ctx, state.Cluster, last.Credentials)
	plans[last.Desired], inUse[last.Credentials], inUse[last.ChangeSet], inUse[credentials.Manifests] = true, true, true, true
	return err
}
