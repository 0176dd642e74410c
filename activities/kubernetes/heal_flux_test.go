package kubernetes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

// resetsAStalledRelease installs Flux's CRD for the whole control plane, so it is a part of the one test that needs
// that CRD to be missing at first.
func resetsAStalledRelease(t *testing.T) {
	const apiVersion = "helm.toolkit.fluxcd.io/v2"
	cluster := newDeployFixture(t)
	ns := cluster.ns
	ns.DefineCRD("helm.toolkit.fluxcd.io", "v2", "HelmRelease")
	ns.Apply(`{apiVersion: ` + apiVersion + `, kind: HelmRelease, metadata: {name: cache, annotations: {theirs: x}}}`)
	stall := func(handledReset string) {
		const status = `{observedGeneration: 1, lastHandledResetAt: %q,
conditions: [{type: Stalled, status: "True", reason: RetriesExceeded}]}`
		ns.SetStatus(apiVersion, "HelmRelease", "cache", fmt.Sprintf(status, handledReset))
	}
	requestedReset := func() string {
		annotations := cluster.get("HelmRelease.helm.toolkit.fluxcd.io", "cache").GetAnnotations()
		assert.Equal(t, annotations[kubestate.FluxResetAnnotation], annotations[kubestate.FluxRequestAnnotation])
		assert.Equal(t, "x", annotations["theirs"])
		return annotations[kubestate.FluxResetAnnotation]
	}
	f := newFixture(t)
	ref := f.commitFor(ns, desired.Kubernetes{Gates: desired.Gates{Flux: &desired.ObjectsGate{}}, Heal: &desired.Heal{}})

	stall("")
	proposal := f.awaitObservation(ref, converge.FluxGate, hasProposal).Proposals[0]
	require.Equal(t, converge.HealDone, f.heal(ref, proposal).Outcome)
	first := requestedReset()
	assert.NotEmpty(t, first)
	assert.Equal(t, converge.HealNotNeeded, f.heal(ref, proposal).Outcome, "the status is from before the reset")

	stall(first)
	require.Equal(t, converge.HealDone, f.heal(ref, proposal).Outcome)
	assert.NotEqual(t, first, requestedReset())
}
