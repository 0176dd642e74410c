package kubernetes

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/kubetest"
	"github.com/slipway/slipway/testsuite/peer"
)

func (f *fixture) watch(ref protocol.KubeRef, watch converge.Watch) converge.Observation {
	f.t.Helper()
	return runActivity(f.t, f.gates.watchGate, protocol.WatchGateRequest{KubeRef: ref, Watch: watch})
}

// awaitObservation checks a gate until the controllers have caught up, and an observation is as wanted.
func (f *fixture) awaitObservation(
	ref protocol.KubeRef, gate converge.GateName, isWanted func(converge.Observation) bool,
) converge.Observation {
	f.t.Helper()
	var observation converge.Observation
	peer.Await(f.t, "an observation of "+string(gate), func() bool {
		observation = f.watch(ref, converge.Watch{Gate: gate, ProposeHeals: true})
		require.False(f.t, observation.Unknown, observation.Reason)
		return isWanted(observation)
	})
	return observation
}

func hasProposal(observation converge.Observation) bool { return len(observation.Proposals) > 0 }

func (f *fixture) heal(ref protocol.KubeRef, proposal converge.HealProposal) converge.HealResult {
	f.t.Helper()
	return runActivity(f.t, f.gates.heal, protocol.HealRequest{KubeRef: ref, HealProposal: proposal})
}

func expectingOK() desired.Probe {
	return desired.Probe{Statuses: []int{http.StatusOK}, RequestTimeout: text.Duration(time.Minute)}
}

// The services gate sends no request to the Kubernetes API, so this test of polling needs none.
func TestAWatchPollsUntilTheGateChanges(t *testing.T) {
	const healthyFrom = 5
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "a-secret", r.Header.Get("X-Token"))
		if requests.Add(1) < healthyFrom {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()

	f := newFixture(t)
	secretHeader := []desired.Header{{Name: "X-Token", Secret: "token"}}
	check := desired.HTTPCheck{Name: "home", URL: server.URL, Probe: expectingOK(), Headers: secretHeader}
	gates := desired.Gates{Services: &desired.ServicesGate{Checks: []desired.HTTPCheck{check}}}
	f.gates.connector.allowExec = true
	ref := f.commitKubeconfig(pluginKubeconfig, desired.Kubernetes{Gates: gates})

	watch := converge.Watch{Gate: converge.ServicesGate, PollInterval: text.Duration(time.Hour)}
	watch.Duration = text.Duration(time.Hour)
	first := f.watch(ref, watch)
	assert.Equal(t, "home: status 502 Bad Gateway", first.Reason)
	assert.EqualValues(t, 1, requests.Load(), "the first watch checks once, without a pause")

	watch.LastFingerprint = first.Fingerprint()
	watch.Duration = 0
	assert.True(t, f.watch(ref, watch).Unchanged)
	assert.EqualValues(t, 2, requests.Load(), "a watch that is over still checks once")

	watch.Duration = text.Duration(time.Hour)
	watch.PollInterval = text.Duration(time.Millisecond)
	assert.True(t, f.watch(ref, watch).Healthy)
	assert.EqualValues(t, healthyFrom, requests.Load())

	want, err := f.stored.blobs.Desired(t.Context(), clusterName, ref.Desired)
	require.NoError(t, err)
	assert.Empty(t, want.Kubernetes.Gates.Services.Checks[0].Headers[0].Value, "the cache holds a secret")
}

func TestAnAPIThatFailsMakesResultsUnknownAndFailsNoActivity(t *testing.T) {
	plane := controlPlane(t)
	for want, kubeconfig := range map[string]string{
		"cannot reach the Kubernetes API":      plane.Kubeconfig(closedAddress, plane.AdminToken),
		"refuses the kubeconfig's credentials": plane.Kubeconfig(plane.Address, "wrong"),
		"is forbidden":                         plane.Kubeconfig(plane.Address, plane.ReaderToken),
	} {
		f := newFixture(t)
		ref := f.commitKubeconfig(kubeconfig, desired.Kubernetes{
			Nodes: []desired.Node{{Names: []string{"web"}}},
			Gates: desired.Gates{Workloads: &desired.ObjectsGate{}},
		})

		for _, gate := range []converge.GateName{converge.WorkloadsGate, converge.StabilityGate} {
			observation := f.watch(ref, converge.Watch{Gate: gate})
			assert.True(t, observation.Unknown)
			assert.Contains(t, observation.Reason, want)
			assert.Nil(t, observation.CrashBaseline)
		}

		labels, err := f.gates.compareNodeLabels(t.Context(), protocol.NodeLabelsRequest{KubeRef: ref})
		require.NoError(t, err)
		assert.Contains(t, labels.Unknown, want)

		results, err := Prober{f.connector}.Probe(t.Context(), ref, []protocol.WorkloadProbe{{}})
		require.NoError(t, err)
		assert.Equal(t, ledger.ReadinessUnknown, results[0].Readiness)
	}
}

func TestEveryGateReadsTheCluster(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	ns.Apply(kubetest.Workload("Deployment", "web", "fine", 1), kubetest.Service("web"), kubetest.Service("idle"))
	f := newFixture(t)
	ref := f.commitFor(ns, desired.Kubernetes{Gates: desired.Gates{
		Ingress:   &desired.IngressGate{},
		Endpoints: &desired.EndpointsGate{Required: []string{ns.Name + "/web", ns.Name + "/idle"}},
		Flux:      &desired.ObjectsGate{},
		Workloads: &desired.ObjectsGate{},
	}, Heal: &desired.Heal{}})

	const noFlux = "Flux is not installed: the cluster lacks the CRDs kustomizations.kustomize.toolkit.fluxcd.io and " +
		"helmreleases.helm.toolkit.fluxcd.io; install it, or remove the flux gate"
	noEndpoints := ns.Name + "/idle: no endpoints"
	for gate, want := range map[converge.GateName]string{
		converge.IngressGate:   "no hosts to probe",
		converge.EndpointsGate: noEndpoints,
		converge.FluxGate:      noFlux,
		converge.WorkloadsGate: "1 workload rolled out",
		converge.StabilityGate: "endpoints: " + noEndpoints + "; flux: " + noFlux,
	} {
		f.awaitObservation(ref, gate, func(observation converge.Observation) bool { return observation.Reason == want })
	}
	t.Run("a stalled HelmRelease is reset once for each stall", resetsAStalledRelease)
}

func TestOnlyACrashLoopAfterTheBaselineUnsettlesTheCluster(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	ns.Apply(kubetest.Workload("Deployment", "old", kubetest.Crashing, 1))
	ns.Apply(kubetest.Workload("Deployment", "web", "fine", 1))
	ns.Pods("old", 1)
	web := ns.Pods("web", 1)[0]
	f := newFixture(t)
	ref := f.commitFor(ns, desired.Kubernetes{})

	first := f.watch(ref, converge.Watch{Gate: converge.StabilityGate})
	assert.True(t, first.Healthy)
	require.NotNil(t, first.CrashBaseline)

	ns.SetPodStatus(web.Name, kubetest.Crashing)
	second := f.watch(ref, converge.Watch{Gate: converge.StabilityGate, CrashBaseline: first.CrashBaseline})
	assert.Equal(t, []string{ns.Name + "/pod/" + web.Name + ": container main has begun a crash loop"}, second.Problems)
	assert.Nil(t, second.CrashBaseline, "a baseline is sent only once")
}

func TestAStuckPodIsEvictedOnceItsBudgetAllows(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	ns.Apply(kubetest.Workload("Deployment", "web", kubetest.Crashing, 1), `{apiVersion: policy/v1,
kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}`)
	f := newFixture(t)
	gates := desired.Gates{Workloads: &desired.ObjectsGate{}}
	ref := f.commitFor(ns, desired.Kubernetes{Gates: gates, Heal: &desired.Heal{}})

	observation := f.awaitObservation(ref, converge.WorkloadsGate, hasProposal)
	assert.Contains(t, observation.Reason, "is in a crash loop")
	proposal := observation.Proposals[0]
	assert.Equal(t, converge.HealBlocked, f.heal(ref, proposal).Outcome)

	require.NoError(t, ns.API.PolicyV1().PodDisruptionBudgets(ns.Name).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	assert.Equal(t, converge.HealDone, f.heal(ref, proposal).Outcome)
	assert.Equal(t, converge.HealNotNeeded, f.heal(ref, proposal).Outcome, "the pod's replacement is another pod")
}

func TestTheBackendOfAFailingHostIsScaledUp(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	ns.Apply(
		kubetest.Workload("Deployment", "web", "fine", 0),
		kubetest.Service("web"),
		kubetest.Ingress("web", "shop.test", "web"),
	)
	f := newFixture(t)
	ingress := &desired.IngressGate{Probe: expectingOK()}
	ingress.Via = closedAddress
	ref := f.commitFor(ns, desired.Kubernetes{Gates: desired.Gates{Ingress: ingress}, Heal: &desired.Heal{}})

	observation := f.awaitObservation(ref, converge.IngressGate, hasProposal)
	assert.Equal(t, "shop.test: connection refused", observation.Reason)

	// A heal is not needed if the Deployment's controller writes the status at the wrong moment three times in a row.
	peer.Await(t, "the heal", func() bool { return f.heal(ref, observation.Proposals[0]).Outcome == converge.HealDone })
	wanted, _ := ns.Replicas("web")
	assert.Equal(t, 1, wanted)
}

func TestAHealThatARetryFindsUnneededMayHaveBeenCarriedOut(t *testing.T) {
	assert.Equal(t, converge.HealNotNeeded, healResult(nil, errHealNotNeeded, false).Outcome)
	assert.Equal(t, converge.HealUnknown, healResult(nil, errHealNotNeeded, true).Outcome)
}

func TestNodeLabelsAreSetOnlyOnRequestAndOthersStay(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	ns.Node(ns.Name, "tier: old, theirs: x")
	f := newFixture(t)
	node := desired.Node{Names: []string{"unknown", ns.Name}, Labels: map[string]string{"tier": "web", "zone": "a"}}
	ref := f.commitFor(ns, desired.Kubernetes{Nodes: []desired.Node{node}})
	compare := func(repair bool) protocol.NodeLabelsResult {
		result, err := f.gates.compareNodeLabels(t.Context(), protocol.NodeLabelsRequest{KubeRef: ref, Repair: repair})
		require.NoError(t, err)
		return result
	}

	assert.False(t, compare(false).Repaired)
	repair := compare(true)
	assert.Equal(t, 2, repair.Count)
	assert.True(t, repair.Repaired)
	assert.Zero(t, compare(true))
	assert.Equal(t, map[string]string{"tier": "web", "zone": "a", "theirs": "x"}, getNode(t, ns).Labels)
}

func TestWorkloadProbes(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	ns.Node(ns.Name, "test: "+ns.Name)
	ns.Apply(
		kubetest.Workload("Deployment", "web", "fine", 1),
		kubetest.Workload("StatefulSet", "db", kubetest.Unready, 1),
		kubetest.DaemonSet("agent"),
	)
	ns.AwaitReady("web", 1)
	ns.Pods("agent", 1)
	f := newFixture(t)
	probe := func(kind desired.Kind, name string) protocol.WorkloadProbe {
		workload := desired.Object{Namespace: ns.Name, Kind: kind, Name: name}
		return protocol.WorkloadProbe{Workload: workload, Nodes: []string{ns.Name}}
	}

	ref := f.commitFor(ns, desired.Kubernetes{})
	results, err := Prober{f.connector}.Probe(t.Context(), ref, []protocol.WorkloadProbe{
		probe(desired.Deployment, "web"),
		probe(desired.StatefulSet, "db"),
		probe(desired.DaemonSet, "agent"),
		probe(desired.Deployment, "absent"),
	})

	require.NoError(t, err)
	assert.Equal(t, []ledger.ProbeResult{
		ledger.Ready.Because(ns.Name + "/deployment/web has 1 of 1 pod ready"),
		ledger.NotReady.Because(ns.Name + "/statefulset/db has 0 of 1 pod ready"),
		ledger.Ready.Because("the pod of " + ns.Name + "/daemonset/agent on " + ns.Name + " is ready"),
		ledger.NotReady.Because(ns.Name + "/deployment/absent does not exist"),
	}, results)
}
