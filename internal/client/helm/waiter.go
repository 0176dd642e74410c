package helm

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/util/wait"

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
		problem := w.review.findProblem(object)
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
