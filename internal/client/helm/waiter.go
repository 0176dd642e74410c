package helm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

func waitStrategy(wanted manifests.Release) kube.WaitStrategy {
	if wanted.Wait {
		return kube.LegacyStrategy
	}
	return kube.HookOnlyStrategy
}

// waiter is Helm's polling waiter, with errors that say what is not ready and why.
type waiter struct {
	kube.Waiter
	review         *review
	isForHooksOnly bool
}

// WaitWithJobs waits for the objects of a release.
func (w waiter) WaitWithJobs(list kube.ResourceList, timeout time.Duration) error {
	if w.isForHooksOnly {
		return nil
	}
	return w.explain(w.Waiter.WaitWithJobs(list, timeout), list, timeout)
}

// WatchUntilReady waits for a hook to finish.
func (w waiter) WatchUntilReady(list kube.ResourceList, timeout time.Duration) error {
	if len(list) == 0 {
		return nil
	}
	return w.explain(w.Waiter.WatchUntilReady(list, timeout), list, timeout)
}

// WaitForDelete waits only for hooks, which may be created again at once.
func (w waiter) WaitForDelete(list kube.ResourceList, timeout time.Duration) error {
	for _, object := range w.review.client.chartObjects(list) {
		if !object.isHook() || !w.review.mayDelete(object) {
			continue
		}
		if err := w.Waiter.WaitForDelete(kube.ResourceList{object.info}, timeout); err != nil {
			return fmt.Errorf("the hook %s has been deleted, but is not gone: %w", object.Ref, err)
		}
	}
	return nil
}

// explain replaces the error of a wait if the objects show a reason. Helm may delete a failed hook right afterwards.
func (w waiter) explain(waitErr error, list kube.ResourceList, timeout time.Duration) error {
	if waitErr == nil {
		return nil
	}

	var problems []string
	for _, object := range w.review.client.chartObjects(list) {
		problem := w.findProblem(object)
		if problem != "" {
			problems = append(problems, object.String()+": "+problem)
		}
	}
	switch {
	case len(problems) == 0:
		return waitErr
	case wait.Interrupted(waitErr):
		return fmt.Errorf("after the timeout of %s, %s", text.Duration(timeout), strings.Join(problems, "; "))
	default:
		return errors.New(strings.Join(problems, "; "))
	}
}

// findProblem returns "" for an object that is ready, or that cannot be read.
func (w waiter) findProblem(object chartObject) string {
	live, err := object.findLive(w.review.ctx)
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
		if object.isHook() && typed.Status.Phase != corev1.PodSucceeded {
			return strings.TrimSuffix("it is "+string(typed.Status.Phase)+", and "+podProblem(*typed), ", and ")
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
	return problem + w.describePods(object.Namespace, selector.String())
}

// describePods returns a suffix that describes the first pod with a problem, or "" if there is none or none is known.
func (w waiter) describePods(namespace, selector string) string {
	client, err := w.review.release.config.KubernetesClientSet()
	if err != nil {
		return ""
	}
	pods, err := client.CoreV1().Pods(namespace).List(w.review.ctx, metav1.ListOptions{LabelSelector: selector})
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

// podProblem leaves out a container's last words, which may hold a secret that the chart has generated.
func podProblem(pod corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "no node takes it: " + joinReason(condition.Reason, condition.Message)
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
