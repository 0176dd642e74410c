package kubestate

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/slipway/slipway/internal/model/desired"
)

func deploymentStatus(generation, replicas, updated int) string {
	return fmt.Sprintf(`observedGeneration: %d, replicas: %d, readyReplicas: %[2]d, availableReplicas: %[2]d,
  updatedReplicas: %d, conditions: [
    {type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]`,
		generation, replicas, updated)
}

func daemonSetStatus(wanted, scheduled, ready int) string {
	return fmt.Sprintf(`observedGeneration: 2, desiredNumberScheduled: %d, currentNumberScheduled: %d,
  updatedNumberScheduled: %[2]d, numberAvailable: %d, numberReady: %[3]d`, wanted, scheduled, ready)
}

func TestCheckRollouts(t *testing.T) {
	const pastDeadline = `observedGeneration: 2,
  conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`
	for name, c := range map[string]struct {
		kind                  desired.Kind
		spec, status, problem string
	}{
		"rolled out":        {desired.Deployment, "replicas: 2", deploymentStatus(2, 2, 2), ""},
		"scaled to zero":    {desired.Deployment, "replicas: 0", deploymentStatus(2, 0, 0), ""},
		"an older status":   {desired.Deployment, "replicas: 2", deploymentStatus(1, 2, 2), "observed generation is 1"},
		"ready but old":     {desired.Deployment, "replicas: 2", deploymentStatus(2, 2, 1), "Updated: 1/2"},
		"an old pod left":   {desired.Deployment, "replicas: 2", deploymentStatus(2, 3, 2), "Pending termination: 1"},
		"past its deadline": {desired.Deployment, "", pastDeadline, "Progress deadline exceeded"},
		"on every node":     {desired.DaemonSet, "", daemonSetStatus(1, 1, 1), ""},
		"on too few nodes":  {desired.DaemonSet, "", daemonSetStatus(2, 1, 0), "Current: 1/2"},
		"updated on delete": {
			desired.StatefulSet, "replicas: 2, updateStrategy: {type: OnDelete}",
			"observedGeneration: 2, replicas: 2, readyReplicas: 1", "Ready: 1/2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			workloads := []Workload{newWorkload(t, c.kind, "web", c.spec, c.status)}
			result := CheckRollouts(workloads, Pods{}, nil, nil)
			assert.Equal(t, c.problem == "", result.Healthy, result.Reason)
			assert.Contains(t, result.Reason, c.problem)
			assert.True(t, CheckRollouts(workloads, Pods{}, desired.Patterns{"ns/*/w*"}, nil).Healthy)
		})
	}
}

func TestIgnoredNodesExcuseOnlyTheirOwnPods(t *testing.T) {
	workloads := []Workload{newWorkload(t, desired.DaemonSet, "agent", "", daemonSetStatus(3, 3, 1))}
	pods := Pods{Items: []corev1.Pod{
		newPod(t, "pa", "agent", "a", ""),
		newPod(t, "pb", "agent", "b", "Other"),
		newPod(t, "pc", "agent", "c", "ErrImagePull"),
	}}

	assert.False(t, CheckRollouts(workloads, pods, nil, []string{"a", "c"}).Healthy)
	assert.True(t, CheckRollouts(workloads, pods, nil, []string{"b", "c"}).Healthy)
	assert.Equal(t, "ns/daemonset/agent: Available: 1/3 (pod pc is unable to pull its image)",
		CheckRollouts(workloads, pods, nil, []string{"b"}).Reason)
}

func TestReadinessIndex(t *testing.T) {
	workloads := []Workload{
		newWorkload(t, desired.DaemonSet, "agent", "", daemonSetStatus(2, 2, 1)),
		newWorkload(t, desired.Deployment, "half", "replicas: 2", "readyReplicas: 1"),
		newWorkload(t, desired.StatefulSet, "none", "replicas: 0", ""),
	}
	index := NewReadinessIndex(workloads, Pods{Items: []corev1.Pod{
		newPod(t, "pa", "agent", "a", ""),
		newPod(t, "pb", "agent", "b", crashLoopBackOff),
		newPod(t, "px", "an-earlier-agent", "c", "Other"),
	}})

	for _, c := range []struct {
		workload, node string
		ready          bool
		reason         string
	}{
		{"ns/ds/agent", "a", true, "the pod of ns/daemonset/agent on a is ready"},
		{"ns/ds/agent", "b", false, "the pod of ns/daemonset/agent on b is not ready (pod pb is in a crash loop)"},
		{"ns/ds/agent", "c", true, "ns/daemonset/agent has 1 of 2 pods ready"},
		{"ns/deploy/half", "b", true, "ns/deployment/half has 1 of 2 pods ready"},
		{"ns/sts/none", "a", false, "ns/statefulset/none has 0 of 0 pods ready"},
		{"ns/deploy/agent", "a", false, "ns/deployment/agent does not exist"},
	} {
		object, err := desired.ParseWorkload(c.workload)
		require.NoError(t, err)
		ready, reason := index.IsReady(object, []string{"other-spelling", c.node})
		assert.Equal(t, c.reason, reason)
		assert.Equal(t, c.ready, ready, c.reason)
	}
}

func TestCheckEndpoints(t *testing.T) {
	const (
		ready   = "{addresses: [a], conditions: {ready: true}}"
		unready = "{addresses: [b], conditions: {ready: false}}"
	)
	for _, c := range []struct{ service, endpoints, reason string }{
		{"web", unready + ", " + ready, "1 Service with ready endpoints"},
		{"web", "{addresses: [a]}", "1 Service with ready endpoints"},
		{"web", unready, "ns/web: 0 of 1 endpoint ready"},
		{"web", "", "ns/web: no endpoints"},
		{"other", ready, "ns/web: there is no such Service"},
	} {
		services := parse[[]corev1.Service](t, "[{metadata: {namespace: ns, name: %s}}]", c.service)
		endpointSlices := parse[[]discoveryv1.EndpointSlice](t, `
- {metadata: {namespace: ns, labels: {kubernetes.io/service-name: web}}, endpoints: [%s]}
- {metadata: {namespace: elsewhere, labels: {kubernetes.io/service-name: web}}, endpoints: [%s]}`, c.endpoints, ready)
		assert.Equal(t, c.reason, CheckEndpoints([]string{"ns/web"}, services, endpointSlices).Reason)
	}
	assert.Equal(t, []string{"b", "a"}, NamespacesOf([]string{"b/web", "a/web", "b/db"}))
}

func TestCheckFlux(t *testing.T) {
	object := func(name, fields string) FluxObject {
		return parse[FluxObject](t, "{metadata: {namespace: ns, name: %s, generation: 2}, %s}", name, fields)
	}
	kinds := func(objects ...FluxObject) []FluxKind {
		return []FluxKind{{Kind: desired.Kustomization, CRD: "ks", IsInstalled: true, Objects: objects}, {CRD: "hr"}}
	}
	status := func(generation int, condition string) string {
		return fmt.Sprintf("status: {observedGeneration: %d, conditions: [{%s}]}", generation, condition)
	}
	stalled := status(0, `type: Stalled, status: "True", observedGeneration: 2, reason: Gone`)
	const outdated = "ns/kustomization/a has not been reconciled at generation 2"

	for _, c := range []struct{ fields, reason string }{
		{status(2, `type: Ready, status: "True"`), "1 object ready"},
		{status(1, `type: Ready, status: "True"`), outdated},
		{status(2, `type: Ready, status: "True", observedGeneration: 1`), outdated},
		{status(0, `type: Stalled, status: "True", observedGeneration: 1`), outdated},
		{status(2, `type: Ready, status: Unknown, message: applying`), "ns/kustomization/a is not ready: applying"},
		{"spec: {suspend: true}, " + stalled, "0 objects ready, 1 suspended"},
		{stalled, "ns/kustomization/a is stalled: Gone"},
	} {
		result := CheckFlux(kinds(object("a", c.fields)), nil)
		assert.Equal(t, c.reason, result.Reason, c.fields)
		assert.Equal(t, []string{"the cluster lacks the CRD hr, so the flux gate has none of those to wait for"},
			result.Warnings)
	}

	mixed := CheckFlux(kinds(object("a", ""), object("z", stalled)), nil)
	assert.Equal(t, []string{"ns/kustomization/z is stalled: Gone", outdated}, mixed.Problems)
	assert.True(t, CheckFlux(kinds(object("a", stalled)), desired.Patterns{"ns/*/a"}).Healthy)
	assert.Contains(t, CheckFlux([]FluxKind{{CRD: "ks"}, {CRD: "hr"}}, nil).Reason, "Flux is not installed")
}

func TestRoutes(t *testing.T) {
	ingresses := parse[[]networkingv1.Ingress](t, `
- metadata: {namespace: a}
  spec:
    defaultBackend: {service: {name: fallback}}
    rules:
      - host: www.test
        http: {paths: [{backend: {service: {name: web}}}, {backend: {resource: {name: bucket}}}]}
      - host: bare.test
      - host: "*.test"
      - host: old.test
      - {}
- metadata: {namespace: a, deletionTimestamp: "2030-01-01T00:00:00Z"}
  spec: {rules: [{host: terminating.test}]}`)
	httpRoutes := parse[[]HTTPRoute](t, `
- metadata: {namespace: b}
  spec:
    hostnames: [www.test]
    rules:
      - backendRefs: [{name: api}, {name: far, namespace: c}, {name: drained, weight: 0}, {name: x, kind: Other}]`)
	routes := NewRoutes(ingresses, httpRoutes)

	assert.Equal(t, []desired.HTTPCheck{
		{Name: "bare.test", URL: "https://bare.test/"},
		{Name: "www.test", URL: "https://www.test/"},
	}, routes.IngressChecks(desired.IngressGate{IgnoreHosts: desired.Patterns{"old.*"}}))
	assert.Equal(t, []string{"a/web", "b/api", "c/far"}, routes.servicesFor("www.test"))
	assert.Equal(t, []string{"a/fallback"}, routes.servicesFor("unnamed.test"))
	assert.Empty(t, routes.servicesFor("two.deep.test"))
}

func TestProbedChecks(t *testing.T) {
	probed := ProbedChecks{
		Checks: []desired.HTTPCheck{
			{Name: "api", URL: "https://api.test/"},
			{Name: "www", URL: "https://WWW.test.:8443/a"},
		},
		Problems: []string{"", "status 503"},
	}
	assert.Equal(t, "www: status 503", CheckServices(probed).Reason)
	assert.Equal(t, []string{"www.test"}, probed.FailingHosts())

	probed.Problems[1] = ""
	assert.Equal(t, "2 checks passing", CheckServices(probed).Reason)
	assert.Equal(t, "2 hosts answering", CheckIngress(probed).Reason)
	assert.Equal(t, "no hosts to probe", CheckIngress(ProbedChecks{}).Reason)
}

func TestOnlyNewCrashLoopsCount(t *testing.T) {
	betweenCrashes := newPod(t, "between", "", "a", "")
	betweenCrashes.Status.ContainerStatuses[0] = parse[corev1.ContainerStatus](t, `
name: main
restartCount: 4
lastState: {terminated: {startedAt: "2030-01-01T11:58:00Z", finishedAt: "2030-01-01T11:58:01Z"}}`)
	pods := Pods{Items: []corev1.Pod{
		newPod(t, "old", "", "a", crashLoopBackOff),
		betweenCrashes,
		newPod(t, "new", "", "b", ""),
	}}
	baseline := *NewCrashLoops(nil, pods, nil, nil).Baseline(noon())

	pods.Items[1] = newPod(t, "between", "", "a", crashLoopBackOff)
	result := NewCrashLoops(nil, pods, nil, nil).Check(baseline)
	assert.True(t, result.Healthy)
	assert.Equal(t, []string{"in a crash loop since before the stability window: ns/pod/between, ns/pod/old"},
		result.Warnings)

	pods.Items[2] = newPod(t, "new", "", "b", crashLoopBackOff)
	result = NewCrashLoops(nil, pods, nil, nil).Check(baseline)
	assert.Equal(t, []string{"ns/pod/new: container main has begun a crash loop"}, result.Problems)
	assert.True(t, NewCrashLoops(nil, pods, nil, []string{"b"}).Check(baseline).Healthy)
}
