package coordination

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/google/uuid"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// admitRun asks the Cluster workflow to admit a run. It starts that workflow if it is not open: with a new state for a
// cluster that is new or destroyed, and with its last state if someone has terminated it.
func (a *activities) admitRun(
	ctx context.Context, request protocol.AdmissionRequest,
) (protocol.AdmissionResult, error) {
	state, err := a.loadOrCreateState(ctx, request)
	if err != nil {
		return protocol.AdmissionResult{}, err
	}

	request.ClosedHolder, err = a.findClosedHolder(ctx, state, request.Run)
	if err != nil {
		return protocol.AdmissionResult{}, err
	}

	result, err := a.sendAdmission(ctx, state, request)
	if failure.KindOf(err) == failure.NotReady {
		// The workflow of the destroyed cluster is about to close. Temporal retries an error that has no kind.
		return protocol.AdmissionResult{}, errors.New(failure.Message(err))
	}
	return result, err
}

func (a *activities) loadOrCreateState(ctx context.Context, request protocol.AdmissionRequest) (cluster.State, error) {
	state, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return cluster.State{}, err
	}
	if state.UID != "" && !state.Destroyed {
		return state, nil
	}
	if !request.MayCreateCluster {
		return cluster.State{}, failure.Permanent.Errorf("there is no cluster %s in this state", request.Cluster)
	}

	hashKey, err := a.key.Latest().Recipient().Seal([]byte(rand.Text() + rand.Text()))
	if err != nil {
		return cluster.State{}, err
	}
	return cluster.State{
		Owner:   ownership.Owner{Cluster: request.Cluster, UID: uuid.NewString(), Epoch: 1},
		HashKey: hashKey,
		// The runs of a destroyed cluster are kept, so that run numbers and workflow IDs are not used again.
		Runs: state.Runs,
	}, nil
}

// findClosedHolder returns the nonce of another run that holds the cluster although its workflow has closed, or "".
func (a *activities) findClosedHolder(ctx context.Context, state cluster.State, candidate cluster.Run) (string, error) {
	holder := state.ActiveRun()
	if holder == nil || holder.Nonce == candidate.Nonce {
		return "", nil
	}

	isOpen, err := entity.IsOpen(ctx, a.client, holder.WorkflowID)
	if err != nil {
		return "", err
	}
	// If the candidate has the holder's workflow ID, the open workflow with that ID is the candidate.
	if isOpen && holder.WorkflowID != candidate.WorkflowID {
		return "", nil
	}
	return holder.Nonce, nil
}

func (a *activities) sendAdmission(
	ctx context.Context, state cluster.State, request protocol.AdmissionRequest,
) (protocol.AdmissionResult, error) {
	handle, err := entity.UpdateCluster(ctx, a.client, state, protocol.AdmitUpdate, request)
	if err != nil {
		return protocol.AdmissionResult{}, err
	}

	var result protocol.AdmissionResult
	err = handle.Get(ctx, &result)
	return result, err
}
