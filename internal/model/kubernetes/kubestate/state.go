// Package kubestate judges Kubernetes objects that have been read: whether a gate holds, and what could be healed.
package kubestate

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/desired"
)

// Workload is what Deployments, StatefulSets and DaemonSets have in common.
type Workload struct {
	desired.Object
	Meta metav1.ObjectMeta
	// Wanted, Ready and Updated count pods. A DaemonSet has its own names for them.
	Wanted, Ready, Updated int
	PodLabels              map[string]string
	// observed is true once the controller has seen the present spec.
	observed bool
	// typed points at the object as the API has it.
	typed metav1.Object
}

// FromDeployment returns a Deployment as a workload.
func FromDeployment(d *appsv1.Deployment) Workload {
	return Workload{
		Object: desired.Object{Namespace: d.Namespace, Kind: desired.Deployment, Name: d.Name}, Meta: d.ObjectMeta, PodLabels: d.Spec.Template.Labels,
		Wanted: replicas(d.Spec.Replicas), Ready: int(d.Status.ReadyReplicas), Updated: int(d.Status.UpdatedReplicas),
		observed: d.Status.ObservedGeneration >= d.Generation, typed: d,
	}
}

// FromStatefulSet returns a StatefulSet as a workload.
func FromStatefulSet(s *appsv1.StatefulSet) Workload {
	return Workload{
		Object: desired.Object{Namespace: s.Namespace, Kind: desired.StatefulSet, Name: s.Name}, Meta: s.ObjectMeta, PodLabels: s.Spec.Template.Labels,
		Wanted: replicas(s.Spec.Replicas), Ready: int(s.Status.ReadyReplicas), Updated: int(s.Status.UpdatedReplicas),
		observed: s.Status.ObservedGeneration >= s.Generation, typed: s,
	}
}

// FromDaemonSet returns a DaemonSet as a workload.
func FromDaemonSet(d *appsv1.DaemonSet) Workload {
	return Workload{
		Object: desired.Object{Namespace: d.Namespace, Kind: desired.DaemonSet, Name: d.Name}, Meta: d.ObjectMeta, PodLabels: d.Spec.Template.Labels,
		Wanted: int(d.Status.DesiredNumberScheduled), Ready: int(d.Status.NumberReady), Updated: int(d.Status.UpdatedNumberScheduled),
		observed: d.Status.ObservedGeneration >= d.Generation, typed: d,
	}
}

func replicas(written *int32) int {
	if written == nil {
		return 1
	}
	return int(*written)
}

// Pods are pods, and the ReplicaSets that stand between them and Deployments.
type Pods struct {
	Items       []corev1.Pod
	ReplicaSets []appsv1.ReplicaSet
}

// member is a pod and the workload that it belongs to, if any.
type member struct {
	*corev1.Pod
	workload   *Workload
	replicaSet *appsv1.ReplicaSet
}

// members follows controller references by UID, so that an orphan is never taken for a namesake's pod.
func (p Pods) members(workloads []Workload) []member {
	owners, sets := map[types.UID]*Workload{}, map[types.UID]*appsv1.ReplicaSet{}
	for i := range workloads {
		owners[workloads[i].Meta.UID] = &workloads[i]
	}
	for i := range p.ReplicaSets {
		sets[p.ReplicaSets[i].UID] = &p.ReplicaSets[i]
	}
	members := make([]member, len(p.Items))
	for i := range p.Items {
		m := member{Pod: &p.Items[i]}
		controller := metav1.GetControllerOfNoCopy(m.Pod)
		if controller != nil {
			m.workload, m.replicaSet = owners[controller.UID], sets[controller.UID]
		}
		if m.replicaSet != nil {
			controller := metav1.GetControllerOfNoCopy(m.replicaSet)
			if controller != nil {
				m.workload = owners[controller.UID]
			}
		}
		members[i] = m
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return members
}

func (m member) object() desired.Object {
	return desired.Object{Namespace: m.Namespace, Kind: desired.Pod, Name: m.Name}
}

// node is where the pod runs or, for a DaemonSet's pod that has not been scheduled, where it is bound to run.
func (m member) node() string {
	affinity := m.Spec.Affinity
	if m.Spec.NodeName == "" && affinity != nil && affinity.NodeAffinity != nil {
		required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		if required != nil && len(required.NodeSelectorTerms) > 0 {
			for _, field := range required.NodeSelectorTerms[0].MatchFields {
				if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
					return field.Values[0]
				}
			}
		}
	}
	return m.Spec.NodeName
}

func (m member) readiness() corev1.PodCondition {
	for _, condition := range m.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func (m member) ready() bool { return m.readiness().Status == corev1.ConditionTrue }

func (m member) finished() bool {
	return m.Status.Phase == corev1.PodSucceeded || m.Status.Phase == corev1.PodFailed
}

func (m member) containers() []corev1.ContainerStatus {
	return slices.Concat(m.Status.InitContainerStatuses, m.Status.ContainerStatuses)
}

// leftOut reports whether the pod is on an ignored node, or it or its workload is ignored by name.
func (m member) leftOut(ignore desired.Patterns, ignoreNodes []string) bool {
	return slices.Contains(ignoreNodes, m.node()) || ignore.Match(m.object().String()) || m.workload != nil && ignore.Match(m.workload.String())
}

const crashLoopBackOff = "CrashLoopBackOff"

// trouble says what the pod is stuck in, in words that do not change while the kubelet goes on trying.
func (m member) trouble() string {
	for _, container := range m.containers() {
		waiting := container.State.Waiting
		if waiting != nil {
			switch waiting.Reason {
			case crashLoopBackOff:
				return "in a crash loop"
			case "ImagePullBackOff", "ErrImagePull":
				return "unable to pull its image"
			}
		}
	}
	return ""
}
