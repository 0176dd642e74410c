package kubestate

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// Rollouts is the verdict of the workloads gate. Pods only explain, or excuse, a workload that is not rolled out.
func Rollouts(workloads []Workload, pods Pods, ignore desired.Patterns, ignoreNodes []string) converge.CheckResult {
	own := map[desired.Object][]member{}
	for _, m := range pods.members(workloads) {
		if m.workload != nil {
			own[m.workload.Object] = append(own[m.workload.Object], m)
		}
	}
	var problems, warnings []string
	count := 0
	for _, w := range workloads {
		if ignore.Match(w.String()) || w.Meta.DeletionTimestamp != nil {
			continue
		}
		count++
		lack := w.lack()
		switch {
		case lack == "":
		case w.excused(own[w.Object], ignoreNodes):
			warnings = append(warnings, fmt.Sprintf("%s is rolled out except on ignored nodes", w))
		default:
			problems = append(problems, fmt.Sprintf("%s: %s%s", w, lack, explain(own[w.Object], ignoreNodes)))
		}
	}
	slices.Sort(problems)
	verdict := converge.NewCheckResult(text.Count(count, "workload")+" rolled out", problems)
	verdict.Warnings = warnings
	return verdict
}

// lack says why the workload is not rolled out, if it is not.
func (w Workload) lack() string {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(w.typed)
	if err != nil {
		return err.Error()
	}
	// The items of a list come without their kind.
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(map[desired.Kind]string{
		desired.Deployment: "Deployment", desired.StatefulSet: "StatefulSet", desired.DaemonSet: "DaemonSet",
	}[w.Kind]))
	switch result, err := status.Compute(object); {
	case err != nil:
		return err.Error()
	case result.Status != status.CurrentStatus:
		return result.Message
	// kstatus asks nothing of a StatefulSet that is updated on delete.
	case w.Ready < w.Wanted:
		return fmt.Sprintf("Ready: %d/%d", w.Ready, w.Wanted)
	}
	return ""
}

// excused reports whether all that the workload lacks is on ignored nodes.
func (w Workload) excused(pods []member, ignoreNodes []string) bool {
	unready, outdated := 0, 0
	for _, m := range pods {
		// A Deployment replaces a pod that is going. The others wait for a node that may never answer.
		if !slices.Contains(ignoreNodes, m.node()) || w.Kind == desired.Deployment && (m.DeletionTimestamp != nil || m.finished()) {
			continue
		}
		if !m.ready() {
			unready++
		}
		if w.outdated(m) {
			outdated++
		}
	}
	if d, ok := w.typed.(*appsv1.Deployment); ok && int(d.Status.Replicas) != w.Updated {
		return false
	}
	return w.observed && unready+outdated > 0 && w.Ready+unready >= w.Wanted && w.Updated+outdated >= w.Wanted
}

func (w Workload) outdated(m member) bool {
	switch typed := w.typed.(type) {
	case *appsv1.DaemonSet:
		return m.Labels["pod-template-generation"] != typed.Annotations[appsv1.DeprecatedTemplateGeneration]
	case *appsv1.StatefulSet:
		return m.DeletionTimestamp != nil || m.Labels[appsv1.StatefulSetRevisionLabel] != typed.Status.UpdateRevision
	}
	return false
}

func explain(pods []member, ignoreNodes []string) string {
	for _, m := range pods {
		trouble := m.trouble()
		if trouble != "" && !slices.Contains(ignoreNodes, m.node()) {
			return fmt.Sprintf(" (pod %s is %s)", m.Name, trouble)
		}
	}
	return ""
}

// Presence says whether workloads are ready, as one server or another sees them.
type Presence struct {
	workloads map[desired.Object]Workload
	// placed has, for each DaemonSet and node, its pods there.
	placed map[placement][]member
}

type placement struct {
	daemonSet desired.Object
	node      string
}

// NewPresence needs the pods of DaemonSets only.
func NewPresence(workloads []Workload, pods Pods) Presence {
	p := Presence{workloads: map[desired.Object]Workload{}, placed: map[placement][]member{}}
	for _, w := range workloads {
		p.workloads[w.Object] = w
	}
	for _, m := range pods.members(workloads) {
		if m.workload != nil && m.workload.Kind == desired.DaemonSet {
			at := placement{m.workload.Object, m.node()}
			p.placed[at] = append(p.placed[at], m)
		}
	}
	return p
}

// Ready reports whether a workload has a ready pod, and why. A DaemonSet's pod on one of the nodes decides alone.
func (p Presence) Ready(object desired.Object, nodes []string) (bool, string) {
	w, exists := p.workloads[object]
	if !exists {
		return false, object.String() + " does not exist"
	}
	for _, node := range nodes {
		pods := p.placed[placement{object, node}]
		if slices.ContainsFunc(pods, func(m member) bool { return m.ready() && m.DeletionTimestamp == nil }) {
			return true, fmt.Sprintf("the pod of %s on %s is ready", object, node)
		} else if len(pods) > 0 {
			return false, fmt.Sprintf("the pod of %s on %s is not ready%s", object, node, explain(pods, nil))
		}
	}
	return w.Ready > 0, fmt.Sprintf("%s has %d of %s ready", object, w.Ready, text.Count(w.Wanted, "pod"))
}
