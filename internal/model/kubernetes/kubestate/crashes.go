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
	// forgiveAfter is how long a container must run for the kubelet to forget its crashes.
	forgiveAfter = 10 * time.Minute
	maxKnown     = 10_000
)

// CrashWatch finds crash loops that are new.
type CrashWatch struct {
	Workloads   []Workload
	Pods        Pods
	Ignore      desired.Patterns
	IgnoreNodes []string
}

func (c CrashWatch) each(visit func(m member, container corev1.ContainerStatus, hash string)) {
	for _, m := range c.Pods.members(c.Workloads) {
		if m.leftOut(c.Ignore, c.IgnoreNodes) || m.finished() || m.DeletionTimestamp != nil {
			continue
		}
		for _, container := range m.containers() {
			sum := sha256.Sum256([]byte(m.object().String() + "/" + container.Name))
			visit(m, container, base64.RawURLEncoding.EncodeToString(sum[:6]))
		}
	}
}

func backingOff(container corev1.ContainerStatus) bool {
	return container.State.Waiting != nil && container.State.Waiting.Reason == crashLoopBackOff
}

// Baseline returns the containers that are in a crash loop already, also those that are between two crashes just now.
func (c CrashWatch) Baseline(now time.Time) *converge.CrashBaseline {
	crashes := &converge.CrashBaseline{}
	c.each(func(_ member, container corev1.ContainerStatus, hash string) {
		last := container.LastTerminationState.Terminated
		between := last != nil && container.RestartCount > 1 && now.Sub(last.FinishedAt.Time) < forgiveAfter && last.FinishedAt.Sub(last.StartedAt.Time) < forgiveAfter
		if (backingOff(container) || between) && len(crashes.Known) < maxKnown {
			crashes.Known = append(crashes.Known, hash)
		}
	})
	slices.Sort(crashes.Known)
	return crashes
}

// Verdict holds if every crash loop is one of the baseline's. Those are warned of.
func (c CrashWatch) Verdict(baseline converge.CrashBaseline) converge.CheckResult {
	var problems, old []string
	c.each(func(m member, container corev1.ContainerStatus, hash string) {
		_, known := slices.BinarySearch(baseline.Known, hash)
		if known && backingOff(container) {
			old = append(old, m.object().String())
		} else if backingOff(container) {
			problems = append(problems, fmt.Sprintf("%s: container %s has begun a crash loop", m.object(), container.Name))
		}
	})
	verdict := converge.NewCheckResult("no new crash loops", problems)
	if len(old) > 0 {
		verdict.Warnings = []string{"in a crash loop since before the stability window: " + text.List(slices.Compact(old))}
	}
	return verdict
}
