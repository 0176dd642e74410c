package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

const (
	// podsOwnGracePeriod tells the drain helper to use the grace period of each pod.
	podsOwnGracePeriod = -1
	maxEvictionError   = 150
)

// Drain evicts a node's pods as kubectl drain does, until they are gone or the timeout has passed. Unless force is set,
// it evicts nothing from a node with a pod that no controller would create again.
func (c *Client) Drain(
	ctx context.Context, node string, force bool, timeout time.Duration,
) (kubestate.DrainAttempt, error) {
	log := &evictionLog{}
	helper := &drain.Helper{
		Ctx:                  ctx,
		Client:               c.api,
		Force:                force,
		GracePeriodSeconds:   podsOwnGracePeriod,
		IgnoreAllDaemonSets:  true,
		DeleteEmptyDirData:   true,
		Timeout:              timeout,
		EvictErrorRetryDelay: time.Second,
		Out:                  io.Discard,
		ErrOut:               log,
	}

	pods, errs := helper.GetPodsForDeletion(node)
	if err := errors.Join(errs...); err != nil {
		// The helper names such pods only in the text of its error.
		if pods != nil && strings.Contains(err.Error(), "declare no controller") {
			_, names, _ := strings.Cut(err.Error(), "): ")
			return kubestate.DrainAttempt{UnmanagedPods: names}, nil
		}
		return kubestate.DrainAttempt{}, err
	}

	evictionErr := helper.DeleteOrEvictPods(pods.Pods())
	if evictionErr == nil {
		return kubestate.DrainAttempt{}, nil
	}

	remaining, errs := helper.GetPodsForDeletion(node)
	if err := errors.Join(errs...); err != nil {
		return kubestate.DrainAttempt{}, err
	}
	var attempt kubestate.DrainAttempt
	for _, pod := range remaining.Pods() {
		description := fmt.Sprintf("pod %s/%s (%s)", pod.Namespace, pod.Name, whyStillThere(pod, log, evictionErr))
		attempt.RemainingPods = append(attempt.RemainingPods, description)
	}
	return attempt, nil
}

func whyStillThere(pod corev1.Pod, log *evictionLog, evictionErr error) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "still stopping"
	case log.isBlockedByBudget(pod):
		return "its disruption budget allows no eviction"
	default:
		return text.Line(evictionErr.Error(), maxEvictionError)
	}
}

// evictionLog collects the drain helper's error output, which is the only place where it reports a refused eviction.
// The helper writes to it from one goroutine for each pod.
type evictionLog struct {
	mutex sync.Mutex
	lines []string
}

func (l *evictionLog) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

func (l *evictionLog) isBlockedByBudget(pod corev1.Pod) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.ContainsFunc(l.lines, func(line string) bool {
		namesPod := strings.Contains(line, strconv.Quote(pod.Name)) && strings.Contains(line, strconv.Quote(pod.Namespace))
		return namesPod && strings.Contains(line, "disruption budget")
	})
}
