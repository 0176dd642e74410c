package kubestate

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// Flux's helm-controller resets a HelmRelease's count of failures when both annotations get the same new value.
const (
	FluxResetAnnotation   = "reconcile.fluxcd.io/resetAt"
	FluxRequestAnnotation = "reconcile.fluxcd.io/requestedAt"
)

// fluxResets proposes to reset each HelmRelease that has been stalled for longer than the grace period.
func (s HealSnapshot) fluxResets(now time.Time) []converge.HealProposal {
	var proposals []converge.HealProposal
	for _, release := range s.HelmReleases {
		target := desired.Object{Namespace: release.Namespace, Kind: desired.HelmRelease, Name: release.Name}
		if !release.needsReset() || release.hasPendingReset() || release.Spec.Suspend {
			continue
		}
		if s.Settings.Gates.Flux.Ignore.Match(target.String()) || !s.mayHeal(release.ObjectMeta) {
			continue
		}
		stalled := release.stalledCondition()
		if now.Sub(stalled.LastTransitionTime.Time) < time.Duration(s.Settings.Heal.Grace) {
			continue
		}
		proposals = append(proposals, converge.HealProposal{
			Action: converge.ResetRelease,
			Target: target,
			UID:    string(release.UID),
			Reason: "it is stalled: " + stalled.Reason,
		})
	}
	return proposals
}

// needsReset reports whether a HelmRelease is stalled because of its count of failures. Flux tries again once that is
// zero. Every other stall, such as a denied reference or an invalid expression, would only come back.
func (o FluxObject) needsReset() bool {
	stalled := o.stalledCondition()
	return stalled != nil && slices.Contains([]string{"RetriesExceeded", "MissingRollbackTarget"}, stalled.Reason)
}

// hasPendingReset reports whether Flux has yet to act on a reset, so that the status is still from before that.
func (o FluxObject) hasPendingReset() bool {
	token := o.Annotations[FluxResetAnnotation]
	return token != "" && token == o.Annotations[FluxRequestAnnotation] && token != o.Status.LastHandledResetAt
}

// FindHelmRelease returns the HelmRelease with a UID, or the zero value if the snapshot has none.
func (s HealSnapshot) FindHelmRelease(uid string) FluxObject {
	for _, release := range s.HelmReleases {
		if string(release.UID) == uid {
			return release
		}
	}
	return FluxObject{}
}
