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

// looksPerHeal allows for a controller that writes the object's status between the look and the act.
const looksPerHeal = 3

func (a *activities) heal(ctx context.Context, healing protocol.HealRequest) (converge.HealResult, error) {
	l, err := a.open(ctx, healing.KubeRef)
	if err != nil {
		return converge.HealResult{}, err
	}
	defer l.close()
	err = kubeclient.ErrChanged
	for look := 0; look < looksPerHeal && errors.Is(err, kubeclient.ErrChanged); look++ {
		err = l.apply(ctx, healing.HealProposal)
	}
	refusal, blocked := errors.AsType[kubeclient.BudgetError](err)
	switch {
	case err == nil:
		return converge.HealResult{Outcome: converge.HealDone}, nil
	case ctx.Err() != nil:
		return converge.HealResult{}, ctx.Err()
	case errors.Is(err, errNeedless) && activity.GetInfo(ctx).Attempt > 1:
		return converge.HealResult{Outcome: converge.HealUnknown, Detail: "its worker was interrupted, and it is no longer needed"}, nil
	case errors.Is(err, errNeedless), errors.Is(err, kubeclient.ErrChanged):
		return converge.HealResult{Outcome: converge.HealNotNeeded}, nil
	case blocked:
		return converge.HealResult{Outcome: converge.HealBlocked, Detail: string(refusal)}, nil
	}
	return converge.HealResult{Outcome: converge.HealFailed, Detail: l.Explain(err)}, nil
}

var errNeedless = errors.New("a fresh look finds no cause for this heal")

// apply reads the target's namespace afresh, and acts only if the very same remedy is chosen again.
func (l *link) apply(ctx context.Context, remedy converge.HealProposal) error {
	s := newSurvey(ctx, l, nil)
	s.scope = (kubeclient.Scope{remedy.Target.Namespace})
	if remedy.Host != "" {
		s.failingHosts = []string{remedy.Host}
	}
	patient, err := s.patient()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(patient.Remedies(time.Now()), remedy.SameAs) {
		return errNeedless
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// An act that has begun is seen through, so that its outcome is known.
	ctx = context.WithoutCancel(ctx)
	if remedy.Action == converge.DeletePod {
		return l.Evict(ctx, remedy.Target, remedy.UID)
	}
	target := slices.IndexFunc(patient.Workloads, func(w kubestate.Workload) bool { return w.Object == remedy.Target })
	return l.Scale(ctx, patient.Workloads[target], remedy.Replicas)
}
