package coordination

import (
	"context"
	"slices"
	"sync"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// digestSet is a set of blobs.
type digestSet map[digest.Digest]bool

// add ignores an empty digest, which stands for no blob.
func (s digestSet) add(digests ...digest.Digest) {
	for _, d := range digests {
		if d != "" {
			s[d] = true
		}
	}
}

// referenceCache remembers which blobs a cluster needed after its last run. Every Blob workflow asks for itself, and
// each answer would otherwise cost a query of every server.
type referenceCache struct {
	mutex sync.Mutex
	// lastRun is the nonce of the run after which inUse was computed. Nonces differ between clusters too.
	lastRun string
	inUse   digestSet
}

func (a *activities) isBlobInUse(ctx context.Context, ref protocol.BlobRef) (bool, error) {
	state, err := entity.Cluster(ctx, a.client, ref.Cluster)
	if err != nil {
		return false, err
	}
	if state.Destroyed || state.LastRun() == nil {
		return false, nil
	}
	// A run may need any blob.
	if state.ActiveRun() != nil {
		return true, nil
	}

	// The publisher may need a blob long after the cluster has moved on. That changes without a run, so it is not cached.
	publisherState, err := entity.Publisher(ctx, a.client, state.Owner)
	if err != nil {
		return false, err
	}
	if slices.Contains(publisherState.Blobs(), ref.Digest) {
		return true, nil
	}

	inUse, err := a.cachedBlobsInUse(ctx, state)
	return inUse[ref.Digest], err
}

func (a *activities) cachedBlobsInUse(ctx context.Context, state cluster.State) (digestSet, error) {
	cache := &a.references
	cache.mutex.Lock()
	defer cache.mutex.Unlock()

	lastRun := state.LastRun().Nonce
	if cache.lastRun != lastRun {
		inUse, err := a.blobsInUse(ctx, state)
		if err != nil {
			return nil, err
		}
		cache.lastRun = lastRun
		cache.inUse = inUse
	}
	return cache.inUse, nil
}

// blobsInUse lists every blob that the cluster or one of its servers refers to. A blob that is not listed here expires,
// so a new kind of reference in the state has to be added.
func (a *activities) blobsInUse(ctx context.Context, state cluster.State) (digestSet, error) {
	inUse := digestSet{}
	desiredStates := digestSet{}

	desiredStates.add(state.Desired)
	inUse.add(state.Credentials)
	if state.FallbackLogin != nil {
		desiredStates.add(state.FallbackLogin.Desired)
		inUse.add(state.FallbackLogin.Credentials)
	}

	// The last deployment needs its manifests and charts, their inventory, and its way to the Kubernetes API.
	deployed := state.Deployed
	deployedCredentials, err := a.blobs.Credentials(ctx, state.Cluster, deployed.Credentials)
	if err != nil {
		return nil, err
	}
	desiredStates.add(deployed.Desired)
	inUse.add(deployed.Credentials, deployed.ChangeSet, deployedCredentials.Manifests)

	// A ledger refers to the desired state that installed each task, so that the task can be deleted long after it has
	// left the spec.
	servers, err := entity.Servers(ctx, a.client, state.Cluster, cluster.Names(state.Roster))
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		for _, entry := range server.Entries {
			desiredStates.add(entry.Origin.Desired)
		}
		inUse.add(server.SecretBlobs()...)
	}

	for desiredDigest := range desiredStates {
		desiredState, err := a.blobs.Desired(ctx, state.Cluster, desiredDigest)
		if err != nil {
			return nil, err
		}
		inUse.add(desiredDigest)
		inUse.add(desiredState.ArchiveDigests()...)
	}
	return inUse, nil
}
