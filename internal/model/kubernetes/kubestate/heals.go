package kubestate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// healAnnotation, when set to false, keeps heals away from an object or a whole namespace.
const healAnnotation = "slipway/heal"

// HealSnapshot is the part of a cluster on which the choice of heals depends.
type HealSnapshot struct {
	// Settings must have healing on.
	Settings   *desired.Kubernetes
	Namespaces []corev1.Namespace
	Workloads  []Workload
	Pods       Pods
	// HelmReleases must be empty unless the flux gate is on.
	HelmReleases []FluxObject
	// FailingHosts are those whose HTTP checks have failed. Routes and Services are needed only if there are any.
	FailingHosts []string
	Routes       Routes
	Services     []corev1.Service
}

// ProposeHeals returns what could be healed, in a stable order. Pods come last, so that they cannot use up
// the limit on heals.
func (s HealSnapshot) ProposeHeals(now time.Time) []converge.HealProposal {
	proposals := s.criticalScaleUps()
	for _, scaleUp := range s.backendScaleUps() {
		hasSameTarget := func(other converge.HealProposal) bool { return other.Target == scaleUp.Target }
		if !slices.ContainsFunc(proposals, hasSameTarget) {
			proposals = append(proposals, scaleUp)
		}
	}
	return slices.Concat(proposals, s.fluxResets(now), s.podDeletions(now))
}

// mayHeal reports whether a heal may touch an object. It may not if the object's namespace has not been read.
func (s HealSnapshot) mayHeal(object metav1.ObjectMeta) bool {
	for _, namespace := range s.Namespaces {
		if namespace.Name == object.Namespace {
			return allowsHeals(namespace.ObjectMeta) && allowsHeals(object)
		}
	}
	return false
}

// allowsHeals treats every value of the annotation but a clear yes as a no, so that a typo does no harm.
func allowsHeals(object metav1.ObjectMeta) bool {
	if object.DeletionTimestamp != nil {
		return false
	}
	value, isSet := object.Annotations[healAnnotation]
	return !isSet || slices.Contains([]string{"true", "yes", "on", "enabled"}, strings.ToLower(value))
}

func (s HealSnapshot) criticalScaleUps() []converge.HealProposal {
	var proposals []converge.HealProposal
	for _, critical := range s.Settings.Heal.Critical {
		workload, exists := FindWorkload(s.Workloads, critical.Workload)
		if !exists || workload.Wanted >= critical.Replicas || !s.mayHeal(workload.Meta) {
			continue
		}
		proposals = append(proposals, converge.HealProposal{
			Action:   converge.ScaleUpCritical,
			Target:   workload.Object,
			UID:      string(workload.Meta.UID),
			Replicas: critical.Replicas,
			Reason:   fmt.Sprintf("it is critical, and scaled to %d", workload.Wanted),
		})
	}
	return proposals
}

func (s HealSnapshot) backendScaleUps() []converge.HealProposal {
	var proposals []converge.HealProposal
	for _, host := range s.FailingHosts {
		for _, service := range s.Services {
			if !slices.Contains(s.Routes.servicesFor(host), service.Namespace+"/"+service.Name) {
				continue
			}
			workload, found := s.backendToScaleUp(service)
			if !found {
				continue
			}
			proposals = append(proposals, converge.HealProposal{
				Action:   converge.ScaleUpBackend,
				Target:   workload.Object,
				UID:      string(workload.Meta.UID),
				Replicas: 1,
				Host:     host,
				Reason:   "it is scaled to 0, and " + host + " fails",
			})
		}
	}
	return proposals
}

// backendToScaleUp returns the newest of a Service's workloads, provided that all of them are scaled to zero.
// If one is running, the others are probably meant to be off, as in a blue-green deployment.
func (s HealSnapshot) backendToScaleUp(service corev1.Service) (Workload, bool) {
	ignored := s.Settings.Gates.IgnoredWorkloads()
	var candidates []Workload
	for _, workload := range s.Workloads {
		if !selects(service, workload) {
			continue
		}
		if workload.Wanted > 0 {
			return Workload{}, false
		}
		isScalable := workload.Kind != desired.DaemonSet
		if isScalable && s.mayHeal(workload.Meta) && !ignored.Match(workload.String()) {
			candidates = append(candidates, workload)
		}
	}

	// A critical workload is scaled up in any case, and the Service needs only one.
	if len(candidates) == 0 || slices.ContainsFunc(candidates, s.isCritical) {
		return Workload{}, false
	}
	newest := slices.MaxFunc(candidates, func(a, b Workload) int {
		byAge := a.Meta.CreationTimestamp.Compare(b.Meta.CreationTimestamp.Time)
		firstByName := cmp.Compare(b.String(), a.String())
		return cmp.Or(byAge, firstByName)
	})
	return newest, true
}

// selects reports whether a Service sends traffic to a workload's pods.
func selects(service corev1.Service, workload Workload) bool {
	if workload.Namespace != service.Namespace || len(service.Spec.Selector) == 0 {
		return false
	}
	return labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(workload.PodLabels))
}

func (s HealSnapshot) isCritical(workload Workload) bool {
	return slices.ContainsFunc(s.Settings.Heal.Critical, func(critical desired.CriticalWorkload) bool {
		return critical.Workload == workload.Object
	})
}

// podDeletions proposes to delete each pod that has been stuck for longer than the grace period.
func (s HealSnapshot) podDeletions(now time.Time) []converge.HealProposal {
	ignored := s.Settings.Gates.IgnoredWorkloads()
	var proposals []converge.HealProposal
	for _, pod := range s.Pods.withOwners(s.Workloads) {
		reason := pod.stuckReason()
		if reason == "" || pod.isReady() || pod.hasFinished() {
			continue
		}
		if pod.isIgnored(ignored, s.Settings.IgnoreNodes) || !s.mayHeal(pod.ObjectMeta) || !s.wouldBeRecreated(pod) {
			continue
		}
		unreadySince := cmp.Or(pod.readyCondition().LastTransitionTime, pod.CreationTimestamp)
		if now.Sub(unreadySince.Time) < time.Duration(s.Settings.Heal.Grace) {
			continue
		}
		proposals = append(proposals, converge.HealProposal{
			Action: converge.DeletePod,
			Target: pod.object(),
			UID:    string(pod.UID),
			Reason: "it is " + reason,
		})
	}
	return proposals
}

// wouldBeRecreated reports whether the pod has a live controller that allows heals and would create it again.
// A Job does not qualify, since it would count the deletion as a failure.
func (s HealSnapshot) wouldBeRecreated(pod ownedPod) bool {
	if pod.replicaSet != nil {
		isScaledDown := replicasOrDefault(pod.replicaSet.Spec.Replicas) == 0
		if isScaledDown || !s.mayHeal(pod.replicaSet.ObjectMeta) {
			return false
		}
	}
	if pod.workload != nil {
		return pod.workload.Wanted > 0 && s.mayHeal(pod.workload.Meta)
	}
	if pod.replicaSet == nil {
		return false
	}
	// A ReplicaSet whose Deployment has been deleted is about to be garbage-collected.
	controller := metav1.GetControllerOfNoCopy(pod.replicaSet)
	return controller == nil || controller.Kind != "Deployment"
}

// CriticalWorkloadWarnings names the critical workloads that are absent, or scaled below their replicas. Heals happen
// only while a gate waits, so these would otherwise go unnoticed when every gate is healthy.
func CriticalWorkloadWarnings(critical []desired.CriticalWorkload, workloads []Workload) []string {
	var warnings []string
	for _, want := range critical {
		workload, exists := FindWorkload(workloads, want.Workload)
		switch {
		case !exists:
			warnings = append(warnings, fmt.Sprintf("%s is critical, but does not exist", want.Workload))
		case workload.Wanted < want.Replicas:
			const message = "%s is scaled to %d, below its %d, and no gate waits for it"
			warnings = append(warnings, fmt.Sprintf(message, want.Workload, workload.Wanted, want.Replicas))
		}
	}
	return warnings
}
