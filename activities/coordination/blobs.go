package coordination

import (
	"context"
	"sync"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// census remembers which blobs a cluster needed after its last run. Every blob asks in turn,
// and each answer would otherwise cost a query of every server.
type census struct {
	mutex sync.Mutex
	after string
	inUse map[digest.Digest]bool
}

func (a *activities) isBlobInUse(ctx context.Context, ref protocol.BlobRef) (bool, error) {
	state, err := entity.Cluster(ctx, a.client, ref.Cluster)
	if err != nil || state.Destroyed || len(state.Runs) == 0 {
		return false, err
	}
	if state.ActiveRun() != nil {
		return true, nil
	}
	if needed, err := a.isPublishedWith(ctx, state, ref); needed || err != nil {
		return needed, err
	}
	a.census.mutex.Lock()
	defer a.census.mutex.Unlock()
	last := state.Runs[len(state.Runs)-1].Nonce
	if a.census.after != last {
		inUse, err := a.blobsInUse(ctx, state)
		if err != nil {
			return false, err
		}
		a.census.after, a.census.inUse = last, inUse
	}
	return a.census.inUse[ref.Digest], nil
}

// blobsInUse includes the plans that ledgers point at, so that a task can be deleted long after it has left the spec.
func (a *activities) blobsInUse(ctx context.Context, state cluster.State) (map[digest.Digest]bool, error) {
	servers, err := entity.Servers(ctx, a.client, state.Cluster, cluster.Names(state.Roster))
	if err != nil {
		return nil, err
	}
	inUse, plans := map[digest.Digest]bool{state.Credentials: true}, map[digest.Digest]bool{state.Desired: true}
	if err := a.keepDelivery(ctx, state, inUse, plans); err != nil {
		return nil, err
	}
	for _, server := range servers {
		for _, entry := range server.Entries {
			plans[entry.Origin.Desired] = true
		}
		for _, stored := range server.SecretBlobs() {
			inUse[stored] = true
		}
	}
	delete(plans, "")
	for stored := range plans {
		p, err := a.blobs.Desired(ctx, state.Cluster, stored)
		if err != nil {
			return nil, err
		}
		for _, needed := range append(p.ArchiveDigests(), stored) {
			inUse[needed] = true
		}
	}
	return inUse, nil
}
