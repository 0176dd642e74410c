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

const crashLoopBackOff = "CrashLoopBackOff"

// Pods holds pods, and the ReplicaSets that link them to their Deployments.
type Pods struct {
	Items       []corev1.Pod
	ReplicaSets []appsv1.ReplicaSet
}

// ownedPod is a pod together with its controllers. Either of those is nil if the pod has no such controller.
type ownedPod struct {
	*corev1.Pod
	workload   *Workload
	replicaSet *appsv1.ReplicaSet
}

// withOwners returns the pods with their controllers, sorted by namespace and name. It follows controller references
// by UID, so that an orphaned pod is never attributed to a newer workload of the same name.
func (p Pods) withOwners(workloads []Workload) []ownedPod {
	workloadByUID := map[types.UID]*Workload{}
	for i := range workloads {
		workloadByUID[workloads[i].Meta.UID] = &workloads[i]
	}
	replicaSetByUID := map[types.UID]*appsv1.ReplicaSet{}
	for i := range p.ReplicaSets {
		replicaSetByUID[p.ReplicaSets[i].UID] = &p.ReplicaSets[i]
	}

	pods := make([]ownedPod, len(p.Items))
	for i := range p.Items {
		pod := ownedPod{Pod: &p.Items[i]}
		controller := metav1.GetControllerOfNoCopy(pod.Pod)
		if controller != nil {
			pod.workload = workloadByUID[controller.UID]
			pod.replicaSet = replicaSetByUID[controller.UID]
		}
		if pod.replicaSet != nil {
			deployment := metav1.GetControllerOfNoCopy(pod.replicaSet)
			if deployment != nil {
				pod.workload = workloadByUID[deployment.UID]
			}
		}
		pods[i] = pod
	}

	slices.SortFunc(pods, func(a, b ownedPod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

func (p ownedPod) object() desired.Object {
	return desired.Object{Namespace: p.Namespace, Kind: desired.Pod, Name: p.Name}
}

// nodeName returns the node on which the pod runs. A DaemonSet's pod that has not been scheduled yet names its node
// only in its node affinity.
func (p ownedPod) nodeName() string {
	if p.Spec.NodeName != "" {
		return p.Spec.NodeName
	}
	if p.Spec.Affinity == nil || p.Spec.Affinity.NodeAffinity == nil {
		return ""
	}
	required := p.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return ""
	}
	for _, field := range required.NodeSelectorTerms[0].MatchFields {
		selectsByName := field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn
		if selectsByName && len(field.Values) == 1 {
			return field.Values[0]
		}
	}
	return ""
}

func (p ownedPod) isOnAnyOf(nodes []string) bool { return slices.Contains(nodes, p.nodeName()) }

// readyCondition returns the zero value if the pod has no such condition yet.
func (p ownedPod) readyCondition() corev1.PodCondition {
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func (p ownedPod) isReady() bool { return p.readyCondition().Status == corev1.ConditionTrue }

func (p ownedPod) isTerminating() bool { return p.DeletionTimestamp != nil }

func (p ownedPod) hasFinished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p ownedPod) containerStatuses() []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// isIgnored reports whether the pod is on an ignored node, or a pattern matches the pod or its workload.
func (p ownedPod) isIgnored(patterns desired.Patterns, ignoredNodes []string) bool {
	if p.isOnAnyOf(ignoredNodes) || patterns.Match(p.object().String()) {
		return true
	}
	return p.workload != nil && patterns.Match(p.workload.String())
}

// stuckReason completes the sentence "the pod is ...", or returns "" if the pod is not stuck. The words stay the same
// while the kubelet retries, so that a retry does not look like a change to whoever watches a gate.
func (p ownedPod) stuckReason() string {
	for _, container := range p.containerStatuses() {
		if container.State.Waiting == nil {
			continue
		}
		switch container.State.Waiting.Reason {
		case crashLoopBackOff:
			return "in a crash loop"
		case "ImagePullBackOff", "ErrImagePull":
			return "unable to pull its image"
		}
	}
	return ""
}
