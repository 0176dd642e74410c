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

// OptOut is the annotation that, set to false, keeps heals away from a pod, a workload or a whole namespace.
const OptOut = "slipway/heal"

// Patient is a cluster that may need healing.
type Patient struct {
	// Settings must have Heal.
	Settings   *desired.Kubernetes
	Namespaces []corev1.Namespace
	Workloads  []Workload
	Pods       Pods
	// Routes and Services are needed only if there are FailingHosts.
	FailingHosts []string
	Routes       Routes
	Services     []corev1.Service
}

// Remedies returns what could be healed, in a stable order. Scaling comes first, so that stuck pods cannot use up the cap.
func (p Patient) Remedies(now time.Time) []converge.HealProposal {
	remedies := p.restores()
	for _, revival := range p.revivals() {
		if !slices.ContainsFunc(remedies, func(other converge.HealProposal) bool { return other.Target == revival.Target }) {
			remedies = append(remedies, revival)
		}
	}
	return append(remedies, p.deletions(now)...)
}

// optedOut takes any value but a plain yes for a no, so that a slip of the pen does no harm.
func optedOut(object metav1.ObjectMeta) bool {
	value, set := object.Annotations[OptOut]
	return set && !slices.Contains([]string{"true", "yes", "on", "enabled"}, strings.ToLower(value))
}

// mayTouch needs to have seen the object's namespace.
func (p Patient) mayTouch(object metav1.ObjectMeta) bool {
	i := slices.IndexFunc(p.Namespaces, func(namespace corev1.Namespace) bool { return namespace.Name == object.Namespace })
	return i >= 0 && p.Namespaces[i].DeletionTimestamp == nil && !optedOut(p.Namespaces[i].ObjectMeta) && object.DeletionTimestamp == nil && !optedOut(object)
}

func (p Patient) restores() (remedies []converge.HealProposal) {
	for _, critical := range p.Settings.Heal.Critical {
		for _, w := range p.Workloads {
			if w.Object == critical.Workload && w.Wanted < critical.Replicas && p.mayTouch(w.Meta) {
				remedies = append(remedies, converge.HealProposal{
					Action: converge.ScaleUpCritical, Target: w.Object, UID: string(w.Meta.UID), Replicas: critical.Replicas, Reason: fmt.Sprintf("it is critical, and scaled to %d", w.Wanted),
				})
			}
		}
	}
	return remedies
}

func (p Patient) revivals() (remedies []converge.HealProposal) {
	for _, host := range p.FailingHosts {
		for _, service := range p.Services {
			if !slices.Contains(p.Routes.behind(host), service.Namespace+"/"+service.Name) {
				continue
			}
			w := p.dormant(service)
			if w != nil {
				remedies = append(remedies, converge.HealProposal{
					Action: converge.ScaleUpBackend, Target: w.Object, UID: string(w.Meta.UID), Replicas: 1, Host: host, Reason: "it is scaled to 0, and " + host + " fails",
				})
			}
		}
	}
	return remedies
}

// dormant returns one of a Service's workloads, if all are scaled to zero. Beside a live one, an empty one is likely meant to be.
func (p Patient) dormant(service corev1.Service) *Workload {
	var candidates []Workload
	for _, w := range p.Workloads {
		if w.Namespace != service.Namespace || len(service.Spec.Selector) == 0 || !labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(w.PodLabels)) {
			continue
		}
		if w.Wanted > 0 {
			return nil
		}
		if w.Kind != desired.DaemonSet && p.mayTouch(w.Meta) && !p.Settings.Gates.IgnoredWorkloads().Match(w.String()) {
			candidates = append(candidates, w)
		}
	}
	// A critical one is restored anyway, and one is enough.
	if len(candidates) == 0 || slices.ContainsFunc(candidates, p.critical) {
		return nil
	}
	newest := slices.MaxFunc(candidates, func(a, b Workload) int {
		return cmp.Or(a.Meta.CreationTimestamp.Compare(b.Meta.CreationTimestamp.Time), cmp.Compare(b.String(), a.String()))
	})
	return &newest
}

func (p Patient) critical(w Workload) bool {
	return slices.ContainsFunc(p.Settings.Heal.Critical, func(critical desired.CriticalWorkload) bool { return critical.Workload == w.Object })
}

func (p Patient) deletions(now time.Time) (remedies []converge.HealProposal) {
	ignored := p.Settings.Gates.IgnoredWorkloads()
	for _, m := range p.Pods.members(p.Workloads) {
		trouble := m.trouble()
		if trouble == "" || m.ready() || m.finished() || m.leftOut(ignored, p.Settings.IgnoreNodes) || !p.mayTouch(m.ObjectMeta) || !p.wouldReplace(m) {
			continue
		}
		since := cmp.Or(m.readiness().LastTransitionTime, m.CreationTimestamp)
		if now.Sub(since.Time) >= time.Duration(p.Settings.Heal.Grace) {
			remedies = append(remedies, converge.HealProposal{Action: converge.DeletePod, Target: m.object(), UID: string(m.UID), Reason: "it is " + trouble})
		}
	}
	return remedies
}

// wouldReplace reports whether a live controller would make the pod again. A Job would count the deletion as a failure.
func (p Patient) wouldReplace(m member) bool {
	set := m.replicaSet
	if set != nil && (replicas(set.Spec.Replicas) == 0 || !p.mayTouch(set.ObjectMeta)) {
		return false
	}
	if m.workload != nil {
		return m.workload.Wanted > 0 && p.mayTouch(m.workload.Meta)
	}
	// A ReplicaSet whose Deployment has gone is about to go too.
	if m.replicaSet != nil {
		controller := metav1.GetControllerOfNoCopy(m.replicaSet)
		return controller == nil || controller.Kind != "Deployment"
	}
	return false
}

// Shortfalls names the critical workloads that are missing, or scaled below their replicas.
func Shortfalls(critical []desired.CriticalWorkload, workloads []Workload) (warnings []string) {
	for _, c := range critical {
		i := slices.IndexFunc(workloads, func(w Workload) bool { return w.Object == c.Workload })
		if i < 0 {
			warnings = append(warnings, fmt.Sprintf("%s is critical, but does not exist", c.Workload))
		} else if wanted := workloads[i].Wanted; wanted < c.Replicas {
			warnings = append(warnings, fmt.Sprintf("%s is scaled to %d, below its %d, and no gate waits for it", c.Workload, wanted, c.Replicas))
		}
	}
	return warnings
}
