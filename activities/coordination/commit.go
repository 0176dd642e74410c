package coordination

import (
	"context"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// commitDesired records a request's desired state and roster in the cluster.
func (a *activities) commitDesired(ctx context.Context, commit protocol.CommitRequest) (protocol.None, error) {
	request := commit.Request
	state, err := a.liveState(ctx, request.Cluster)
	if err != nil {
		return protocol.None{}, err
	}
	want, err := a.blobs.Desired(ctx, request.Cluster, request.Desired)
	if err != nil {
		return protocol.None{}, err
	}

	applied, renames, err := state.NextApplied(request.ClusterRequest(), want)
	if err != nil {
		return protocol.None{}, failure.Permanent.Wrap(err)
	}

	if err := a.renewBlobs(ctx, state, request, want); err != nil {
		return protocol.None{}, err
	}

	// Renamed servers get their state before the roster forgets their old names.
	err = forEach(ctx, renames, func(ctx context.Context, rename cluster.Rename) error {
		return a.renameServer(ctx, request.Cluster, rename)
	})
	if err != nil {
		return protocol.None{}, err
	}

	if state.KeepsHetznerToken(request.Operation, commit.TokenUnverified) {
		applied.Credentials, err = a.withAppliedToken(ctx, state, applied.Credentials)
		if err != nil {
			return protocol.None{}, err
		}
	}

	var previous *desired.Cluster
	if state.MayNeedFallbackLogin(applied.Credentials, want) {
		previous, err = a.blobs.Desired(ctx, state.Cluster, state.Desired)
		if err != nil {
			return protocol.None{}, err
		}
	}
	applied.FallbackLogin = state.NextFallbackLogin(commit.Nonce, applied.Credentials, previous)

	change := cluster.Change{Nonce: commit.Nonce, Applied: &applied}
	return a.recordChange(ctx, protocol.ClusterChange{Cluster: request.Cluster, Change: change})
}

// renewBlobs renews the leases of the request's blobs. Those of the applied desired state are in use already.
func (a *activities) renewBlobs(
	ctx context.Context, state cluster.State, request protocol.Request, want *desired.Cluster,
) error {
	var needed []digest.Digest
	if request.Desired != state.Desired {
		needed = append(want.ArchiveDigests(), request.Desired)
	}
	if request.Credentials != "" {
		needed = append(needed, request.Credentials)
	}
	return a.blobs.Renew(ctx, request.Cluster, needed)
}

// withAppliedToken stores a copy of the credentials that has the cluster's current Hetzner token, and returns its
// digest. If the cluster has no token, it returns the digest that it was given.
func (a *activities) withAppliedToken(
	ctx context.Context, state cluster.State, credentialsDigest digest.Digest,
) (digest.Digest, error) {
	applied, err := a.blobs.Credentials(ctx, state.Cluster, state.Credentials)
	if err != nil {
		return "", err
	}
	if applied.Hetzner.Token == "" {
		return credentialsDigest, nil
	}

	credentials, err := a.blobs.Credentials(ctx, state.Cluster, credentialsDigest)
	if err != nil {
		return "", err
	}
	credentials.Hetzner = applied.Hetzner
	return putJSON(ctx, a.blobs, state.Cluster, credentials)
}

// recordChange sends a change to the Cluster workflow. It does nothing once the run has ended, so it can be repeated.
func (a *activities) recordChange(ctx context.Context, input protocol.ClusterChange) (protocol.None, error) {
	state, err := entity.Cluster(ctx, a.client, input.Cluster)
	if err != nil {
		return protocol.None{}, err
	}
	if state.ActiveRun() == nil {
		return protocol.None{}, nil
	}

	end := input.Change.End
	if end != nil {
		if err := a.forgetRemovedMachines(ctx, state, *end); err != nil {
			return protocol.None{}, err
		}
		end.ContinueAsNew = true
	}
	return protocol.None{}, entity.RecordChange(ctx, a.client, state, input.Change)
}

// liveState returns a cluster's state, which is empty if the cluster is new or has been destroyed.
func (a *activities) liveState(ctx context.Context, clusterName string) (cluster.State, error) {
	state, err := entity.Cluster(ctx, a.client, clusterName)
	if err != nil {
		return cluster.State{}, err
	}
	return state.UnlessDestroyed(), nil
}
