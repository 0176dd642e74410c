package kubestate

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// newSnapshot returns a cluster with the Deployment ns/web, in which a pod must have been stuck for a minute.
func newSnapshot(t *testing.T, webSpec string) HealSnapshot {
	t.Helper()
	return HealSnapshot{
		Settings:   &desired.Kubernetes{Heal: &desired.Heal{Grace: text.Duration(time.Minute)}},
		Namespaces: parse[[]corev1.Namespace](t, "[{metadata: {name: ns}}]"),
		Workloads:  []Workload{newWorkload(t, desired.Deployment, "web", webSpec, "")},
	}
}

func proposedHeals(s HealSnapshot) string {
	var descriptions []string
	for _, proposal := range s.ProposeHeals(noon()) {
		descriptions = append(descriptions, proposal.String())
	}
	return strings.Join(descriptions, "; ")
}

func annotate(object *metav1.ObjectMeta, value string) {
	object.Annotations = map[string]string{healAnnotation: value}
}

func TestWhichPodsAreDeleted(t *testing.T) {
	const deleted = "delete ns/pod/p (it is in a crash loop)"
	waitingFor := func(reason string) func(*HealSnapshot) {
		return func(s *HealSnapshot) { s.Pods.Items[0] = newPod(t, "p", "set", "a", reason) }
	}
	ignoreWorkload := func(s *HealSnapshot) {
		s.Settings.Gates.Workloads = &desired.ObjectsGate{Ignore: desired.Patterns{"*/*/web"}}
	}

	for name, c := range map[string]struct {
		change func(*HealSnapshot)
		want   string
	}{
		"a crash loop":           {func(*HealSnapshot) {}, deleted},
		"a missing image":        {waitingFor("ImagePullBackOff"), "delete ns/pod/p (it is unable to pull its image)"},
		"opted in":               {func(s *HealSnapshot) { annotate(&s.Pods.Items[0].ObjectMeta, "True") }, deleted},
		"a bare ReplicaSet":      {func(s *HealSnapshot) { s.Pods.ReplicaSets[0].OwnerReferences = nil }, deleted},
		"only starting":          {waitingFor("ContainerCreating"), ""},
		"within the grace time":  {func(s *HealSnapshot) { s.Settings.Heal.Grace++ }, ""},
		"a bare pod":             {func(s *HealSnapshot) { s.Pods.Items[0].OwnerReferences = nil }, ""},
		"a Job's pod":            {func(s *HealSnapshot) { s.Pods.Items[0].OwnerReferences[0].UID = "job" }, ""},
		"its Deployment is gone": {func(s *HealSnapshot) { s.Workloads = nil }, ""},
		"its set is scaled down": {func(s *HealSnapshot) { s.Pods.ReplicaSets[0].Spec.Replicas = new(int32(0)) }, ""},
		"terminating":            {func(s *HealSnapshot) { s.Pods.Items[0].DeletionTimestamp = &metav1.Time{} }, ""},
		"the pod opts out":       {func(s *HealSnapshot) { annotate(&s.Pods.Items[0].ObjectMeta, "flase") }, ""},
		"the workload opts out":  {func(s *HealSnapshot) { annotate(&s.Workloads[0].Meta, "false") }, ""},
		"the namespace opts out": {func(s *HealSnapshot) { annotate(&s.Namespaces[0].ObjectMeta, "off") }, ""},
		"an unread namespace":    {func(s *HealSnapshot) { s.Namespaces = nil }, ""},
		"an ignored node":        {func(s *HealSnapshot) { s.Settings.IgnoreNodes = []string{"a"} }, ""},
		"an ignored workload":    {ignoreWorkload, ""},
	} {
		s := newSnapshot(t, "replicas: 1")
		s.Pods.Items = []corev1.Pod{newPod(t, "p", "set", "a", crashLoopBackOff)}
		s.Pods.ReplicaSets = parse[[]appsv1.ReplicaSet](t,
			"[{metadata: {namespace: ns, uid: set, ownerReferences: [{kind: Deployment, uid: web, controller: true}]}}]")
		c.change(&s)
		assert.Equal(t, c.want, proposedHeals(s), name)
	}
}

func TestWhichWorkloadsAreScaledUp(t *testing.T) {
	type changes []func(*HealSnapshot)
	critical := func(s *HealSnapshot) {
		s.Settings.Heal.Critical = []desired.CriticalWorkload{{Workload: s.Workloads[0].Object, Replicas: 2}}
	}
	optOut := func(s *HealSnapshot) { annotate(&s.Workloads[0].Meta, "false") }
	addSibling := func(spec string) func(*HealSnapshot) {
		return func(s *HealSnapshot) {
			sibling := newWorkload(t, desired.Deployment, "x-new", spec, "")
			sibling.Meta.CreationTimestamp = metav1.NewTime(noon())
			s.Workloads = append(s.Workloads, sibling)
		}
	}

	for name, c := range map[string]struct {
		changes changes
		want    string
	}{
		"behind a failing host": {nil, "scale ns/deployment/web to 1 (it is scaled to 0, and www.test fails)"},
		"the newer of two": {
			changes{addSibling("replicas: 0")}, "scale ns/deployment/x-new to 1 (it is scaled to 0, and www.test fails)",
		},
		"critical too":           {changes{critical}, "scale ns/deployment/web to 2 (it is critical, and scaled to 0)"},
		"critical, with more":    {changes{critical, func(s *HealSnapshot) { s.Workloads[0].Wanted = 3 }}, ""},
		"critical, opted out":    {changes{critical, optOut}, ""},
		"opted out":              {changes{optOut}, ""},
		"beside a running one":   {changes{addSibling("replicas: 1")}, ""},
		"another host fails":     {changes{func(s *HealSnapshot) { s.FailingHosts = []string{"api.test"} }}, ""},
		"another selector":       {changes{func(s *HealSnapshot) { s.Services[0].Spec.Selector["tier"] = "x" }}, ""},
		"no selector":            {changes{func(s *HealSnapshot) { s.Services[0].Spec.Selector = nil }}, ""},
		"in another namespace":   {changes{func(s *HealSnapshot) { s.Workloads[0].Namespace = "other" }}, ""},
		"a DaemonSet of no pods": {changes{func(s *HealSnapshot) { s.Workloads[0].Kind = desired.DaemonSet }}, ""},
	} {
		s := newSnapshot(t, "replicas: 0")
		s.FailingHosts = []string{"www.test"}
		s.Routes = Routes{"www.test": {"ns/web"}}
		s.Services = parse[[]corev1.Service](t, "[{metadata: {namespace: ns, name: web}, spec: {selector: {app: web}}}]")
		for _, change := range c.changes {
			change(&s)
		}
		assert.Equal(t, c.want, proposedHeals(s), name)
	}
}

func TestCriticalWorkloadWarnings(t *testing.T) {
	web := newWorkload(t, desired.Deployment, "web", "replicas: 1", "")
	absent := desired.Object{Namespace: "ns", Kind: desired.StatefulSet, Name: "db"}
	warnings := CriticalWorkloadWarnings([]desired.CriticalWorkload{
		{Workload: web.Object, Replicas: 1},
		{Workload: web.Object, Replicas: 2},
		{Workload: absent, Replicas: 1},
	}, []Workload{web})

	assert.Equal(t, []string{
		"ns/deployment/web is scaled to 1, below its 2, and no gate waits for it",
		"ns/statefulset/db is critical, but does not exist",
	}, warnings)
}
