package kubestate

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/model/desired"
)

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

// parse formats YAML, and decodes it.
func parse[T any](t *testing.T, format string, args ...any) T {
	t.Helper()
	var value T
	require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &value))
	return value
}

// newWorkload returns ns/KIND/NAME at generation 2. Its UID is its name, and its pods are labelled app: web.
func newWorkload(t *testing.T, kind desired.Kind, name, spec, status string) Workload {
	t.Helper()
	const object = `
metadata: {namespace: ns, name: %s, uid: %[1]s, generation: 2}
spec: {template: {metadata: {labels: {app: web}}}, %s}
status: {%s}`
	switch kind {
	case desired.Deployment:
		return FromDeployment(new(parse[appsv1.Deployment](t, object, name, spec, status)))
	case desired.StatefulSet:
		return FromStatefulSet(new(parse[appsv1.StatefulSet](t, object, name, spec, status)))
	default:
		return FromDaemonSet(new(parse[appsv1.DaemonSet](t, object, name, spec, status)))
	}
}

// newPod returns a pod that has been ready since a minute before noon or, given a reason, has been waiting since then.
func newPod(t *testing.T, name, ownerUID, node, waitingReason string) corev1.Pod {
	t.Helper()
	owner := ""
	if ownerUID != "" {
		owner = fmt.Sprintf("{uid: %s, controller: true}", ownerUID)
	}
	ready := "True"
	state := "running: {}"
	if waitingReason != "" {
		ready = "False"
		state = "waiting: {reason: " + waitingReason + "}"
	}
	return parse[corev1.Pod](t, `
metadata: {namespace: ns, name: %s, uid: %[1]s, ownerReferences: [%s]}
spec: {nodeName: %s}
status:
  conditions: [{type: Ready, status: %q, lastTransitionTime: "2030-01-01T11:59:00Z"}]
  containerStatuses: [{name: main, state: {%s}}]`, name, owner, node, ready, state)
}
