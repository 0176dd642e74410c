package helm

import (
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// findProblem returns "" for an object that is ready, or that cannot be read.
func (r *review) findProblem(object chartObject) string {
	live, err := object.findLive(r.ctx)
	if err != nil || live == nil {
		return ""
	}
	info := *object.info
	info.Object = live
	typed := kube.AsVersioned(&info)

	var problem string
	switch typed := typed.(type) {
	case *batchv1.Job:
		problem = jobProblem(typed)
	case *corev1.Pod:
		if object.isHook() {
			return hookPodProblem(*typed)
		}
		return podProblem(*typed)
	default:
		result, err := status.Compute(live)
		if err == nil && result.Status != status.CurrentStatus {
			problem = result.Message
		}
	}
	if problem == "" {
		return ""
	}

	selector, err := kube.SelectorsForObject(typed)
	if err != nil {
		return problem // The object has no pods.
	}
	return problem + r.describePods(object.Namespace, selector.String())
}

// describePods returns a suffix that describes the first pod with a problem, or "" if there is none or none is known.
func (r *review) describePods(namespace, selector string) string {
	client, err := r.release.config.KubernetesClientSet()
	if err != nil {
		return ""
	}
	pods, err := client.CoreV1().Pods(namespace).List(r.ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return ""
	}
	for _, pod := range pods.Items {
		problem := podProblem(pod)
		if problem != "" {
			return fmt.Sprintf(" (in the pod %s, %s)", pod.Name, problem)
		}
	}
	return ""
}

func jobProblem(job *batchv1.Job) string {
	for _, condition := range job.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		if condition.Type == batchv1.JobComplete {
			return ""
		}
		if condition.Type == batchv1.JobFailed {
			return "it has failed: " + joinReason(condition.Reason, condition.Message)
		}
	}
	return "it has not finished"
}

func hookPodProblem(pod corev1.Pod) string {
	if pod.Status.Phase == corev1.PodSucceeded {
		return ""
	}
	problem := podProblem(pod)
	if problem == "" {
		return fmt.Sprintf("it is %s", pod.Status.Phase)
	}
	return fmt.Sprintf("it is %s, and %s", pod.Status.Phase, problem)
}

// podProblem leaves out a container's termination message, which may hold a secret that the chart has generated.
func podProblem(pod corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "it cannot be scheduled: " + joinReason(condition.Reason, condition.Message)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := container.State.Terminated
		if ended != nil && ended.ExitCode != 0 {
			return fmt.Sprintf("the container %s has exited with %d: %s", container.Name, ended.ExitCode, ended.Reason)
		}
		waiting := container.State.Waiting
		if waiting != nil {
			return fmt.Sprintf("the container %s is waiting: %s", container.Name, joinReason(waiting.Reason, waiting.Message))
		}
	}
	return ""
}

func joinReason(reason, message string) string { return strings.Trim(reason+": "+message, ": ") }
