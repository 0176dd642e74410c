package kubestate

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/model/desired"
)

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

func parse[T any](t *testing.T, format string, args ...any) *T {
	t.Helper()
	value := new(T)
	require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), value))
	return value
}

// workload is ns/KIND/NAME at generation 2, with its name for a UID, and pods labelled app: web.
func workload(t *testing.T, kind desired.Kind, name, spec, status string) Workload {
	t.Helper()
	const object = `{metadata: {namespace: ns, name: %s, uid: %[1]s, generation: 2}, spec: {template: {metadata: {labels: {app: web}}}, %s}, status: {%s}}`
	switch kind {
	case desired.Deployment:
		return FromDeployment(parse[appsv1.Deployment](t, object, name, spec, status))
	case desired.StatefulSet:
		return FromStatefulSet(parse[appsv1.StatefulSet](t, object, name, spec, status))
	default:
		return FromDaemonSet(parse[appsv1.DaemonSet](t, object, name, spec, status))
	}
}

// pod has been ready or, with a reason, waiting since a minute before noon.
func pod(t *testing.T, name, owner, node, waiting string) corev1.Pod {
	t.Helper()
	owners, ready, state := "", "True", "running: {}"
	if owner != "" {
		owners = fmt.Sprintf("{uid: %s, controller: true}", owner)
	}
	if waiting != "" {
		ready, state = "False", "waiting: {reason: "+waiting+"}"
	}
	return *parse[corev1.Pod](t, `{metadata: {namespace: ns, name: %s, uid: %[1]s, ownerReferences: [%s]}, spec: {nodeName: %s},
status: {conditions: [{type: Ready, status: %q, lastTransitionTime: "2030-01-01T11:59:00Z"}], containerStatuses: [{name: main, state: {%s}}]}}`, name, owners, node, ready, state)
}

func TestRollouts(t *testing.T) {
	const available = `conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]`
	for name, c := range map[string]struct {
		kind               desired.Kind
		spec, status, lack string
	}{
		"rolled out":        {desired.Deployment, "replicas: 2", "observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2, " + available, ""},
		"scaled to zero":    {desired.Deployment, "replicas: 0", "observedGeneration: 2, " + available, ""},
		"an older status":   {desired.Deployment, "replicas: 2", "observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2, " + available, "observed generation is 1"},
		"ready but old":     {desired.Deployment, "replicas: 2", "observedGeneration: 2, replicas: 2, updatedReplicas: 1, readyReplicas: 2, availableReplicas: 2", "Updated: 1/2"},
		"an old pod left":   {desired.Deployment, "replicas: 2", "observedGeneration: 2, replicas: 3, updatedReplicas: 2, readyReplicas: 3, availableReplicas: 3", "Pending termination: 1"},
		"past its deadline": {desired.Deployment, "", `observedGeneration: 2, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`, "Progress deadline exceeded"},
		"updated on delete": {desired.StatefulSet, "replicas: 2, updateStrategy: {type: OnDelete}", "observedGeneration: 2, replicas: 2, readyReplicas: 1", "Ready: 1/2"},
		"on every node":     {desired.DaemonSet, "", "observedGeneration: 2, desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1, numberReady: 1", ""},
		"on too few nodes":  {desired.DaemonSet, "", "observedGeneration: 2, desiredNumberScheduled: 2, currentNumberScheduled: 1", "Current: 1/2"},
	} {
		workloads := []Workload{workload(t, c.kind, "web", c.spec, c.status)}
		verdict := Rollouts(workloads, Pods{}, nil, nil)
		assert.Equal(t, c.lack == "", verdict.Healthy, "%s: %s", name, verdict.Reason)
		assert.Contains(t, verdict.Reason, c.lack, name)
		assert.True(t, Rollouts(workloads, Pods{}, desired.Patterns{"ns/*/w*"}, nil).Healthy, name)
	}
}

func TestIgnoredNodesExcuseOnlyTheirOwnPods(t *testing.T) {
	agent := []Workload{workload(t, desired.DaemonSet, "agent", "",
		"observedGeneration: 2, desiredNumberScheduled: 3, currentNumberScheduled: 3, updatedNumberScheduled: 3, numberAvailable: 1, numberReady: 1")}
	pods := Pods{Items: []corev1.Pod{pod(t, "pa", "agent", "a", ""), pod(t, "pb", "agent", "b", "Other"), pod(t, "pc", "agent", "c", "ErrImagePull")}}
	assert.False(t, Rollouts(agent, pods, nil, []string{"a", "c"}).Healthy)
	assert.Equal(t, "ns/daemonset/agent: Available: 1/3 (pod pc is unable to pull its image)", Rollouts(agent, pods, nil, []string{"b"}).Reason)
	assert.True(t, Rollouts(agent, pods, nil, []string{"b", "c"}).Healthy)
}

func TestPresence(t *testing.T) {
	presence := NewPresence([]Workload{
		workload(t, desired.DaemonSet, "agent", "", "desiredNumberScheduled: 2, numberReady: 1"),
		workload(t, desired.Deployment, "half", "replicas: 2", "readyReplicas: 1"), workload(t, desired.StatefulSet, "none", "replicas: 0", ""),
	}, Pods{Items: []corev1.Pod{pod(t, "pa", "agent", "a", ""), pod(t, "pb", "agent", "b", crashLoopBackOff), pod(t, "px", "an-earlier-agent", "c", "Other")}})
	for question, want := range map[[2]string]string{
		{"ns/ds/agent", "a"}:     "true the pod of ns/daemonset/agent on a is ready",
		{"ns/ds/agent", "b"}:     "false the pod of ns/daemonset/agent on b is not ready (pod pb is in a crash loop)",
		{"ns/ds/agent", "c"}:     "true ns/daemonset/agent has 1 of 2 pods ready",
		{"ns/deploy/half", "b"}:  "true ns/deployment/half has 1 of 2 pods ready",
		{"ns/sts/none", "a"}:     "false ns/statefulset/none has 0 of 0 pods ready",
		{"ns/deploy/agent", "a"}: "false ns/deployment/agent does not exist",
	} {
		object, err := desired.ParseWorkload(question[0])
		require.NoError(t, err)
		ready, reason := presence.Ready(object, []string{"other-spelling", question[1]})
		assert.Equal(t, want, fmt.Sprint(ready, " ", reason))
	}
}

func TestEndpoints(t *testing.T) {
	for _, c := range [][3]string{
		{"name: web", "{addresses: [a], conditions: {ready: false}}, {addresses: [b], conditions: {ready: true}}", "1 Service with ready endpoints"},
		{"name: web", "{addresses: [a]}", "1 Service with ready endpoints"},
		{"name: web", "{addresses: [a], conditions: {ready: false}}", "ns/web: 0 of 1 endpoint ready"},
		{"name: web", "", "ns/web: no endpoints"},
		{"name: other", "{addresses: [a]}", "ns/web: there is no such Service"},
	} {
		service := parse[corev1.Service](t, "metadata: {namespace: ns, %s}", c[0])
		endpointSlices := parse[[]discoveryv1.EndpointSlice](t, `[{metadata: {namespace: ns, labels: {kubernetes.io/service-name: web}}, endpoints: [%s]},
{metadata: {namespace: elsewhere, labels: {kubernetes.io/service-name: web}}, endpoints: [{addresses: [z]}]}]`, c[1])
		assert.Equal(t, c[2], Endpoints([]string{"ns/web"}, []corev1.Service{*service}, *endpointSlices).Reason)
	}
}

func TestFlux(t *testing.T) {
	object := func(name, rest string) FluxObject {
		return *parse[FluxObject](t, "{metadata: {namespace: ns, name: %s, generation: 2}, %s}", name, rest)
	}
	kinds := func(objects ...FluxObject) []FluxKind {
		return []FluxKind{{Kind: desired.Kustomization, CRD: "ks", Defined: true, Objects: objects}, {CRD: "hr"}}
	}
	const stalledNow = `status: {conditions: [{type: Stalled, status: "True", observedGeneration: 2, reason: Gone}]}`
	for rest, want := range map[string]string{
		`status: {observedGeneration: 2, conditions: [{type: Ready, status: "True"}]}`:                        "1 object ready",
		`status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`:                        "ns/kustomization/a has not been reconciled at generation 2",
		`status: {observedGeneration: 2, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`: "ns/kustomization/a has not been reconciled at generation 2",
		`status: {conditions: [{type: Stalled, status: "True", observedGeneration: 1}]}`:                      "ns/kustomization/a has not been reconciled at generation 2",
		`status: {conditions: [{type: Ready, status: Unknown, observedGeneration: 2, message: applying}]}`:    "ns/kustomization/a is not ready: applying",
		"spec: {suspend: true}, " + stalledNow:                                                                "0 objects ready, 1 suspended",
		stalledNow:                                                                                            "ns/kustomization/a is stalled: Gone",
	} {
		verdict := Flux(kinds(object("a", rest)), nil)
		assert.Equal(t, want, verdict.Reason, rest)
		assert.Equal(t, []string{"the cluster lacks the CRD hr, so the flux gate has none of those to wait for"}, verdict.Warnings)
	}
	assert.Equal(t, "ns/kustomization/z is stalled: Gone", Flux(kinds(object("a", ""), object("z", stalledNow)), nil).Problems[0])
	assert.True(t, Flux(kinds(object("a", stalledNow)), desired.Patterns{"ns/*/a"}).Healthy)
	assert.Contains(t, Flux([]FluxKind{{CRD: "ks"}, {CRD: "hr"}}, nil).Problems[0], "Flux is not installed")
}

func TestRoutes(t *testing.T) {
	routes := NewRoutes(*parse[[]networkingv1.Ingress](t, `
- metadata: {namespace: a}
  spec:
    defaultBackend: {service: {name: fallback}}
    rules: [{host: www.test, http: {paths: [{backend: {service: {name: web}}}, {backend: {resource: {name: bucket}}}]}}, {host: bare.test}, {host: "*.test"}, {}, {host: old.test}]
- metadata: {namespace: a, deletionTimestamp: "2030-01-01T00:00:00Z"}
  spec: {rules: [{host: going.test}]}`), *parse[[]HTTPRoute](t, `
- metadata: {namespace: b}
  spec: {hostnames: [www.test], rules: [{backendRefs: [{name: api}, {name: far, namespace: c}, {name: drained, weight: 0}, {name: x, kind: Other}]}]}`))
	assert.Equal(t, []string{"bare.test", "www.test"}, routes.Hosts(desired.Patterns{"old.*"}))
	assert.Equal(t, []string{"a/web", "b/api", "c/far"}, routes.behind("www.test"))
	assert.Equal(t, []string{"a/fallback"}, routes.behind("unnamed.test"))
	assert.Empty(t, routes.behind("two.deep.test"))
}

func TestOnlyNewCrashLoopsCount(t *testing.T) {
	between := pod(t, "between", "", "a", "")
	between.Status.ContainerStatuses[0] = *parse[corev1.ContainerStatus](t,
		`{name: main, restartCount: 4, lastState: {terminated: {startedAt: "2030-01-01T11:58:00Z", finishedAt: "2030-01-01T11:58:01Z"}}}`)
	watch := CrashWatch{Pods: Pods{Items: []corev1.Pod{pod(t, "old", "", "a", crashLoopBackOff), between, pod(t, "calm", "", "a", "")}}}
	baseline := *watch.Baseline(noon())

	watch.Pods.Items[1] = pod(t, "between", "", "a", crashLoopBackOff)
	assert.True(t, watch.Verdict(baseline).Healthy)
	assert.Equal(t, []string{"in a crash loop since before the stability window: ns/pod/between, ns/pod/old"}, watch.Verdict(baseline).Warnings)
	watch.Pods.Items[2] = pod(t, "calm", "", "b", crashLoopBackOff)
	assert.Equal(t, []string{"ns/pod/calm: container main has begun a crash loop"}, watch.Verdict(baseline).Problems)
	watch.IgnoreNodes = []string{"b"}
	assert.True(t, watch.Verdict(baseline).Healthy)
}
