package kubestate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

func patient(t *testing.T, web string) Patient {
	t.Helper()
	return Patient{
		Settings:   &desired.Kubernetes{Heal: &desired.Heal{Grace: text.Duration(time.Minute)}},
		Namespaces: *parse[[]corev1.Namespace](t, "[{metadata: {name: ns}}]"),
		Workloads:  []Workload{workload(t, desired.Deployment, "web", web, "")},
	}
}

func remedies(p Patient) (all string) {
	for _, remedy := range p.Remedies(noon()) {
		all += remedy.String()
	}
	return all
}

func annotate(object *metav1.ObjectMeta, value string) {
	object.Annotations = map[string]string{OptOut: value}
}

func TestWhichPodsAreDeleted(t *testing.T) {
	const crashing = "delete ns/pod/p (it is in a crash loop)"
	for name, c := range map[string]struct {
		change func(*Patient)
		want   string
	}{
		"a crash loop":            {func(*Patient) {}, crashing},
		"an image":                {func(p *Patient) { p.Pods.Items[0] = pod(t, "p", "set", "a", "ImagePullBackOff") }, "delete ns/pod/p (it is unable to pull its image)"},
		"opted in":                {func(p *Patient) { annotate(&p.Pods.Items[0].ObjectMeta, "True") }, crashing},
		"a ReplicaSet alone":      {func(p *Patient) { p.Pods.ReplicaSets[0].OwnerReferences = nil }, crashing},
		"only starting":           {func(p *Patient) { p.Pods.Items[0] = pod(t, "p", "set", "a", "ContainerCreating") }, ""},
		"within its grace":        {func(p *Patient) { p.Settings.Heal.Grace++ }, ""},
		"bare":                    {func(p *Patient) { p.Pods.Items[0].OwnerReferences = nil }, ""},
		"a Job's or a static one": {func(p *Patient) { p.Pods.Items[0].OwnerReferences[0].UID = "job" }, ""},
		"its Deployment is gone":  {func(p *Patient) { p.Workloads = nil }, ""},
		"its set is scaled down":  {func(p *Patient) { p.Pods.ReplicaSets[0].Spec.Replicas = new(int32(0)) }, ""},
		"going already":           {func(p *Patient) { p.Pods.Items[0].DeletionTimestamp = &metav1.Time{} }, ""},
		"the pod opts out":        {func(p *Patient) { annotate(&p.Pods.Items[0].ObjectMeta, "flase") }, ""},
		"the workload opts out":   {func(p *Patient) { annotate(&p.Workloads[0].Meta, "false") }, ""},
		"the namespace opts out":  {func(p *Patient) { annotate(&p.Namespaces[0].ObjectMeta, "off") }, ""},
		"an unseen namespace":     {func(p *Patient) { p.Namespaces = nil }, ""},
		"an ignored node":         {func(p *Patient) { p.Settings.IgnoreNodes = []string{"a"} }, ""},
		"an ignored workload": {func(p *Patient) {
			p.Settings.Gates.Workloads = &desired.ObjectsGate{Ignore: desired.Patterns{"*/*/web"}}
		}, ""},
	} {
		p := patient(t, "replicas: 1")
		p.Pods = Pods{
			Items:       []corev1.Pod{pod(t, "p", "set", "a", crashLoopBackOff)},
			ReplicaSets: *parse[[]appsv1.ReplicaSet](t, "[{metadata: {namespace: ns, uid: set, ownerReferences: [{kind: Deployment, uid: web, controller: true}]}}]"),
		}
		c.change(&p)
		assert.Equal(t, c.want, remedies(p), name)
	}
}

func TestWhichWorkloadsAreScaled(t *testing.T) {
	critical := func(p *Patient) {
		p.Settings.Heal.Critical = []desired.CriticalWorkload{{Workload: p.Workloads[0].Object, Replicas: 2}}
	}
	for name, c := range map[string]struct {
		change func(*Patient)
		want   string
	}{
		"behind a failing host":  {func(*Patient) {}, "scale ns/deployment/web to 1 (it is scaled to 0, and www.test fails)"},
		"critical too":           {critical, "scale ns/deployment/web to 2 (it is critical, and scaled to 0)"},
		"critical, with more":    {func(p *Patient) { critical(p); p.Workloads[0].Wanted = 3 }, ""},
		"critical, opted out":    {func(p *Patient) { critical(p); annotate(&p.Workloads[0].Meta, "false") }, ""},
		"another host fails":     {func(p *Patient) { p.FailingHosts = []string{"api.test"} }, ""},
		"beside a live one":      {func(p *Patient) { p.Workloads = append(p.Workloads, workload(t, desired.Deployment, "green", "", "")) }, ""},
		"another selector":       {func(p *Patient) { p.Services[0].Spec.Selector["tier"] = "x" }, ""},
		"no selector":            {func(p *Patient) { p.Services[0].Spec.Selector = nil }, ""},
		"in another namespace":   {func(p *Patient) { p.Workloads[0].Namespace = "other" }, ""},
		"opted out":              {func(p *Patient) { annotate(&p.Workloads[0].Meta, "false") }, ""},
		"a DaemonSet of no pods": {func(p *Patient) { p.Workloads[0].Kind = desired.DaemonSet }, ""},
	} {
		p := patient(t, "replicas: 0")
		p.FailingHosts, p.Routes = []string{"www.test"}, Routes{"www.test": {"ns/web"}}
		p.Services = *parse[[]corev1.Service](t, "[{metadata: {namespace: ns, name: web}, spec: {selector: {app: web}}}]")
		c.change(&p)
		assert.Equal(t, c.want, remedies(p), name)
	}
}
