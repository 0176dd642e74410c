package kubetest

import (
	"fmt"
	"hash/crc32"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// A pod's image says what the kubelet's stand-in reports of it. Any other image becomes ready.
const (
	Crashing   = "crashing"
	Unpullable = "unpullable"
	// Unready runs, and never passes its readiness probe.
	Unready = "unready"
)

// Dead is a label for a node whose pods are never reported on.
const Dead = "dead"

// playKubelet reports once on each new pod, and binds those that no scheduler will.
func (p *ControlPlane) playKubelet() {
	for ; p.life.Err() == nil; time.Sleep(50 * time.Millisecond) {
		events, err := p.API.CoreV1().Pods(metav1.NamespaceAll).Watch(p.life, metav1.ListOptions{})
		if err != nil {
			continue
		}
		for event := range events.ResultChan() {
			// A report that fails has lost to another write, whose own event follows.
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type != watch.Deleted && len(pod.Status.ContainerStatuses) == 0 {
				p.admit(pod)
			}
		}
	}
}

func (p *ControlPlane) admit(pod *corev1.Pod) {
	pods := p.API.CoreV1().Pods(pod.Namespace)
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName == "" && affinity != nil {
		node := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
		_ = pods.Bind(p.life, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: node}}, metav1.CreateOptions{})
		return
	}
	node, err := p.API.CoreV1().Nodes().Get(p.life, pod.Spec.NodeName, metav1.GetOptions{})
	if err != nil || node.Labels[Dead] == "" {
		pod.Status = status(pod, pod.Spec.Containers[0].Image)
		_, _ = pods.UpdateStatus(p.life, pod, metav1.UpdateOptions{})
	}
}

func status(pod *corev1.Pod, like string) corev1.PodStatus {
	// The address is for documentation. Nothing connects to it, but an EndpointSlice takes none on loopback.
	ip := fmt.Sprintf("192.0.2.%d", 1+crc32.ChecksumIEEE([]byte(pod.UID))%250)
	container := corev1.ContainerStatus{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
	ready, phase := corev1.ConditionFalse, corev1.PodRunning
	switch like {
	case Crashing:
		container.State, container.RestartCount = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}, 3
	case Unpullable:
		container.State, phase = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}, corev1.PodPending
	case Unready:
	default:
		container.Ready, ready = true, corev1.ConditionTrue
	}
	return corev1.PodStatus{
		Phase: phase, PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}, QOSClass: pod.Status.QOSClass, ContainerStatuses: []corev1.ContainerStatus{container},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}},
	}
}
