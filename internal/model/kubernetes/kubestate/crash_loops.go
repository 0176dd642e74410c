package kubestate

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

const (
	// backoffResetTime is how long a container must run before the kubelet resets its crash loop back-off.
	backoffResetTime = 10 * time.Minute
	// maxBaselineSize keeps a baseline within a Temporal payload.
	maxBaselineSize = 10_000
)

// CrashLoops distinguishes new crash loops from those that predate the stability gate.
type CrashLoops struct {
	containers []podContainer
}

// podContainer is a container of a running pod.
type podContainer struct {
	pod desired.Object
	corev1.ContainerStatus
}

// NewCrashLoops takes the containers of all pods that are neither ignored, finished nor terminating.
func NewCrashLoops(workloads []Workload, pods Pods, ignore desired.Patterns, ignoredNodes []string) CrashLoops {
	var containers []podContainer
	for _, pod := range pods.withOwners(workloads) {
		if pod.isIgnored(ignore, ignoredNodes) || pod.hasFinished() || pod.isTerminating() {
			continue
		}
		for _, status := range pod.containerStatuses() {
			containers = append(containers, podContainer{pod: pod.object(), ContainerStatus: status})
		}
	}
	return CrashLoops{containers: containers}
}

// Baseline returns the containers that are in a crash loop now, including those that are between two crashes.
func (c CrashLoops) Baseline(now time.Time) *converge.CrashBaseline {
	baseline := &converge.CrashBaseline{}
	for _, container := range c.containers {
		isCrashing := container.isBackingOff() || container.isBetweenCrashes(now)
		if isCrashing && len(baseline.Known) < maxBaselineSize {
			baseline.Known = append(baseline.Known, container.hash())
		}
	}
	slices.Sort(baseline.Known)
	return baseline
}

// Check is healthy if every crash loop is in the baseline. It warns of those that are.
func (c CrashLoops) Check(baseline converge.CrashBaseline) converge.CheckResult {
	var problems, knownPods []string
	for _, container := range c.containers {
		if !container.isBackingOff() {
			continue
		}
		_, isKnown := slices.BinarySearch(baseline.Known, container.hash())
		if isKnown {
			knownPods = append(knownPods, container.pod.String())
		} else {
			problems = append(problems, fmt.Sprintf("%s: container %s has begun a crash loop", container.pod, container.Name))
		}
	}

	result := converge.NewCheckResult("no new crash loops", problems)
	if len(knownPods) > 0 {
		pods := text.List(slices.Compact(knownPods))
		result.Warnings = []string{"in a crash loop since before the stability window: " + pods}
	}
	return result
}

// hash identifies the container in a baseline. It is a stored format.
func (c podContainer) hash() string {
	sum := sha256.Sum256([]byte(c.pod.String() + "/" + c.Name))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

func (c podContainer) isBackingOff() bool {
	return c.State.Waiting != nil && c.State.Waiting.Reason == crashLoopBackOff
}

// isBetweenCrashes reports whether the container has restarted repeatedly, most recently after a short life.
func (c podContainer) isBetweenCrashes(now time.Time) bool {
	lastRun := c.LastTerminationState.Terminated
	if lastRun == nil || c.RestartCount <= 1 {
		return false
	}
	endedRecently := now.Sub(lastRun.FinishedAt.Time) < backoffResetTime
	wasShort := lastRun.FinishedAt.Sub(lastRun.StartedAt.Time) < backoffResetTime
	return endedRecently && wasShort
}
