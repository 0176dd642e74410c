package kubernetes

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
	"github.com/slipway/slipway/internal/protocol"
)

// maxHealAttempts allows for a controller that writes the object's status between the read and the change.
const maxHealAttempts = 3

var errHealNotNeeded = errors.New("a fresh read of the cluster finds no cause for this heal")

func (a gateActivities) heal(ctx context.Context, request protocol.HealRequest) (converge.HealResult, error) {
	conn, err := a.connector.open(ctx, request.KubeRef)
	if err != nil {
		return converge.HealResult{}, err
	}
	defer conn.close()

	for range maxHealAttempts {
		err = healIfStillNeeded(ctx, conn, request.HealProposal)
		if !errors.Is(err, kubeclient.ErrChanged) {
			break
		}
	}
	if err != nil && ctx.Err() != nil {
		return converge.HealResult{}, ctx.Err()
	}
	isRetry := activity.GetInfo(ctx).Attempt > 1
	return healResult(conn.api, err, isRetry), nil
}

// healIfStillNeeded reads the target's namespace again, and acts only if that leads to the very same proposal.
func healIfStillNeeded(ctx context.Context, conn *connection, proposal converge.HealProposal) error {
	var failingHosts []string
	if proposal.Host != "" {
		failingHosts = []string{proposal.Host}
	}
	scope := kubeclient.Scope{proposal.Target.Namespace}
	state, err := newSnapshot(ctx, conn, scope).forHeals(ctx, failingHosts)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(state.ProposeHeals(time.Now()), proposal.SameAs) {
		return errHealNotNeeded
	}

	// A change that has been sent is not cancelled, so that its outcome is known.
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	switch proposal.Action {
	case converge.DeletePod:
		return conn.api.Evict(ctx, proposal.Target, proposal.UID)
	case converge.ResetRelease:
		return conn.api.ResetHelmRelease(ctx, state.FindHelmRelease(proposal.UID))
	default:
		workload, _ := kubestate.FindWorkload(state.Workloads, proposal.Target) // It has just been proposed, so it exists.
		return conn.api.Scale(ctx, workload, proposal.Replicas)
	}
}

// healResult classifies the error of a heal. If Temporal has retried the activity, its first attempt may be the reason
// that the heal is no longer needed.
func healResult(api *kubeclient.Client, err error, isRetry bool) converge.HealResult {
	budgetErr, isBlocked := errors.AsType[kubeclient.DisruptionBudgetError](err)
	switch {
	case err == nil:
		return converge.HealResult{Outcome: converge.HealDone}
	case errors.Is(err, errHealNotNeeded) && isRetry:
		const detail = "its worker was interrupted, and it is no longer needed"
		return converge.HealResult{Outcome: converge.HealUnknown, Detail: detail}
	case errors.Is(err, errHealNotNeeded), errors.Is(err, kubeclient.ErrChanged):
		return converge.HealResult{Outcome: converge.HealNotNeeded}
	case isBlocked:
		return converge.HealResult{Outcome: converge.HealBlocked, Detail: budgetErr.Error()}
	default:
		return converge.HealResult{Outcome: converge.HealFailed, Detail: api.Explain(err)}
	}
}
