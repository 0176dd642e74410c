package coordination

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"

	"github.com/google/uuid"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// admitRun starts the Cluster workflow if it is not open: afresh for a new or destroyed
// cluster, and from its last state if someone has terminated it.
func (a *activities) admitRun(ctx context.Context, admission protocol.AdmissionRequest) (admitted protocol.AdmissionResult, err error) {
	state, err := entity.Cluster(ctx, a.client, admission.Cluster)
	if err != nil {
		return admitted, err
	}
	if state.UID == "" || state.Destroyed {
		if !admission.MayCreateCluster {
			return admitted, failure.Permanent.Errorf("there is no cluster %s in this state", admission.Cluster)
		}
		state = cluster.State{Owner: ownership.Owner{Cluster: admission.Cluster, UID: uuid.NewString(), Epoch: 1}, Runs: state.Runs}
		state.HashKey, err = a.key.Latest().Recipient().Seal([]byte(rand.Text() + rand.Text()))
		if err != nil {
			return admitted, err
		}
	}
	holder := state.ActiveRun()
	if holder != nil && holder.Nonce != admission.Run.Nonce {
		open, err := entity.IsOpen(ctx, a.client, holder.WorkflowID)
		if err != nil {
			return admitted, err
		}
		if !open || holder.WorkflowID == admission.Run.WorkflowID {
			admission.ClosedHolder = holder.Nonce
		}
	}
	handle, err := entity.UpdateCluster(ctx, a.client, state, protocol.AdmitUpdate, admission)
	if err == nil {
		err = handle.Get(ctx, &admitted)
	}
	if failure.KindOf(err) == failure.NotReady {
		err = errors.New(failure.Message(err))
	}
	return admitted, err
}

func (a *activities) recordChange(ctx context.Context, change protocol.ClusterChange) (protocol.None, error) {
	state, err := entity.Cluster(ctx, a.client, change.Cluster)
	if err != nil || state.ActiveRun() == nil {
		return protocol.None{}, err
	}
	if err := a.forgetMachines(ctx, state, change.Change.End); err != nil {
		return protocol.None{}, err
	}
	if change.Change.End != nil {
		change.Change.End.ContinueAsNew = true
	}
	return protocol.None{}, entity.RecordChange(ctx, a.client, state, change.Change)
}

// commitPlan hands renamed servers their state before the roster forgets the old names.
func (a *activities) commitPlan(ctx context.Context, commit protocol.CommitRequest) (none protocol.None, err error) {
	request := commit.Request
	state, p, err := a.stateAndPlan(ctx, request)
	if err != nil {
		return none, err
	}
	roster, renames, err := state.NextRoster(p)
	if err != nil {
		return none, failure.Permanent.Wrap(err)
	}
	// The applied plan keeps what it needs.
	var needed []digest.Digest
	if request.Desired != state.Desired {
		needed = append(p.ArchiveDigests(), request.Desired)
	}
	if request.Credentials != "" {
		needed = append(needed, request.Credentials)
	}
	if err := a.blobs.Renew(ctx, request.Cluster, needed); err != nil {
		return none, err
	}
	if err := each(ctx, 0, len(renames), func(ctx context.Context, i int) error { return a.rename(ctx, request.Cluster, renames[i]) }); err != nil {
		return none, err
	}
	applied := &cluster.Applied{Environment: p.Environment, Desired: request.Desired, Credentials: request.Credentials, Roster: roster}
	// Only an apply makes a plan true. Another operation's may not be the spec's, and its credentials may lack the cloud token.
	if request.Operation != cluster.Apply && state.Desired != "" {
		// A recovery is the exception, since another copy of the state may have applied a newer plan than this one's.
		if request.Operation != cluster.Recover {
			applied.Desired, applied.Credentials = state.Desired, state.Credentials
		}
		state.KeepProtection(roster, renames)
	} else if commit.TokenUnverified {
		applied.Credentials, err = a.withAppliedToken(ctx, state, request.Credentials)
		if err != nil {
			return none, err
		}
	}
	applied.FallbackLogin, err = a.earlierLogin(ctx, state, commit.Nonce, applied.Credentials, p)
	if err != nil {
		return none, err
	}
	state.KeepProtectionOutside(request.Filter, roster, renames)
	return a.recordChange(ctx, protocol.ClusterChange{Cluster: request.Cluster, Change: cluster.Change{Nonce: commit.Nonce, Applied: applied}})
}

// earlierLogin returns the way to Kubernetes that syncs fall back on, should the new credentials never get in.
func (a *activities) earlierLogin(ctx context.Context, state cluster.State, nonce string, credentials digest.Digest, p *desired.Cluster) (
	earlier *cluster.FallbackLogin, err error,
) {
	if credentials == state.Credentials {
		return state.FallbackLogin, nil
	}
	if state.Desired == "" || !p.HasKubeconfig() {
		return earlier, nil
	}
	before, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err == nil && before.HasKubeconfig() {
		earlier = state.NextFallbackLogin(nonce)
	}
	return earlier, err
}

// withAppliedToken returns the credentials with the Hetzner token that the cluster has, so that syncs keep one that works.
func (a *activities) withAppliedToken(ctx context.Context, state cluster.State, stored digest.Digest) (digest.Digest, error) {
	applied, err := a.blobs.Credentials(ctx, state.Cluster, state.Credentials)
	if err != nil || applied.Cloud.Token == "" || !state.Project.IsBound() {
		return stored, err
	}
	credentials, err := a.blobs.Credentials(ctx, state.Cluster, stored)
	if err != nil {
		return "", err
	}
	credentials.Cloud = applied.Cloud
	encoded, err := json.Marshal(credentials)
	if err != nil {
		return "", err
	}
	return a.blobs.Put(ctx, state.Cluster, encoded)
}
