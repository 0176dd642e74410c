package kubestate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/model/desired"
)

// stalledRelease returns the HelmRelease ns/cache, which Flux gave up on a minute before noon.
func stalledRelease(t *testing.T) FluxObject {
	t.Helper()
	release := parse[FluxObject](t, `{metadata: {namespace: ns, name: cache, generation: 2},
status: {observedGeneration: 2, conditions: [
  {type: Stalled, status: "True", reason: RetriesExceeded},
  {type: Ready, status: "False", reason: InstallFailed, message: no quota}]}}`)
	release.Status.Conditions[0].LastTransitionTime = metav1.NewTime(noon().Add(-time.Minute))
	return release
}

func requestReset(release *FluxObject, resetAt, requestedAt, handled string) {
	release.Annotations = map[string]string{FluxResetAnnotation: resetAt, FluxRequestAnnotation: requestedAt}
	release.Status.LastHandledResetAt = handled
}

func TestWhichHelmReleasesAreReset(t *testing.T) {
	type change = func(*HealSnapshot, *FluxObject)
	stalledFor := func(reason string) change {
		return func(_ *HealSnapshot, r *FluxObject) { r.Status.Conditions[0].Reason = reason }
	}
	afterReset := func(resetAt, requestedAt, handled string) change {
		return func(_ *HealSnapshot, r *FluxObject) { requestReset(r, resetAt, requestedAt, handled) }
	}
	ignore := func(s *HealSnapshot, _ *FluxObject) { s.Settings.Gates.Flux.Ignore = desired.Patterns{"ns/*/cache"} }
	exemptNamespace := func(s *HealSnapshot, _ *FluxObject) { annotate(&s.Namespaces[0].ObjectMeta, "false") }

	for name, c := range map[string]struct {
		change  change
		isReset bool
	}{
		"out of retries":                {stalledFor("RetriesExceeded"), true},
		"nothing to roll back to":       {stalledFor("MissingRollbackTarget"), true},
		"stalled again after a reset":   {afterReset("1", "1", "1"), true},
		"a reset that Flux will ignore": {afterReset("2", "3", "1"), true},
		"a reset that is pending":       {afterReset("2", "2", "1"), false},
		"a stall that no reset cures":   {stalledFor("AccessDenied"), false},
		"suspended":                     {func(_ *HealSnapshot, r *FluxObject) { r.Spec.Suspend = true }, false},
		"changed since it stalled":      {func(_ *HealSnapshot, r *FluxObject) { r.Generation++ }, false},
		"within the grace time":         {func(s *HealSnapshot, _ *FluxObject) { s.Settings.Heal.Grace++ }, false},
		"opted out":                     {func(_ *HealSnapshot, r *FluxObject) { annotate(&r.ObjectMeta, "false") }, false},
		"its namespace has opted out":   {exemptNamespace, false},
		"ignored by the gate":           {ignore, false},
	} {
		snapshot := newSnapshot(t, "replicas: 1")
		snapshot.Settings.Gates.Flux = &desired.ObjectsGate{}
		release := stalledRelease(t)
		c.change(&snapshot, &release)
		snapshot.HelmReleases = []FluxObject{release}

		want := ""
		if c.isReset {
			want = "reset ns/helmrelease/cache (it is stalled: " + release.Status.Conditions[0].Reason + ")"
		}
		assert.Equal(t, want, proposedHeals(snapshot), name)
	}
}

func TestAStalledReleaseIsNamedWithItsFailureUnlessAResetIsPending(t *testing.T) {
	release := stalledRelease(t)
	reason := func() string {
		kind := FluxKind{Kind: desired.HelmRelease, IsInstalled: true, Objects: []FluxObject{release}}
		return CheckFlux([]FluxKind{kind}, nil).Reason
	}
	const stalled = "ns/helmrelease/cache is stalled: RetriesExceeded; "
	assert.Equal(t,
		stalled+"InstallFailed: no quota; to try again, run: flux -n ns reconcile helmrelease cache --reset", reason())

	requestReset(&release, "1", "1", "")
	assert.Equal(t, stalled+"Flux has yet to act on its reset", reason())
}
