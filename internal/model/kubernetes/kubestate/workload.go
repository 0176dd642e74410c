// Package kubestate makes the decisions about Kubernetes objects that have been read from the API: whether a readiness
// gate is healthy, what could be healed, and whether a node is ready or drained.
//
// Each gate has a Check function that returns a converge.CheckResult. HealSnapshot.ProposeHeals chooses the heals.
package kubestate

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/model/desired"
)

// Workload is what Deployments, StatefulSets and DaemonSets have in common.
type Workload struct {
	desired.Object
	Meta      metav1.ObjectMeta
	PodLabels map[string]string

	// Wanted, Ready and Updated count pods.
	Wanted  int
	Ready   int
	Updated int

	// isStatusCurrent is true once the controller has observed the latest generation of the spec.
	isStatusCurrent bool
	// apiObject is the *appsv1.Deployment, *appsv1.StatefulSet or *appsv1.DaemonSet.
	apiObject metav1.Object
}

// FromDeployment returns a Deployment as a workload.
func FromDeployment(d *appsv1.Deployment) Workload {
	return Workload{
		Object:          desired.Object{Namespace: d.Namespace, Kind: desired.Deployment, Name: d.Name},
		Meta:            d.ObjectMeta,
		PodLabels:       d.Spec.Template.Labels,
		Wanted:          replicasOrDefault(d.Spec.Replicas),
		Ready:           int(d.Status.ReadyReplicas),
		Updated:         int(d.Status.UpdatedReplicas),
		isStatusCurrent: d.Status.ObservedGeneration >= d.Generation,
		apiObject:       d,
	}
}

// FromStatefulSet returns a StatefulSet as a workload.
func FromStatefulSet(s *appsv1.StatefulSet) Workload {
	return Workload{
		Object:          desired.Object{Namespace: s.Namespace, Kind: desired.StatefulSet, Name: s.Name},
		Meta:            s.ObjectMeta,
		PodLabels:       s.Spec.Template.Labels,
		Wanted:          replicasOrDefault(s.Spec.Replicas),
		Ready:           int(s.Status.ReadyReplicas),
		Updated:         int(s.Status.UpdatedReplicas),
		isStatusCurrent: s.Status.ObservedGeneration >= s.Generation,
		apiObject:       s,
	}
}

// FromDaemonSet returns a DaemonSet as a workload.
func FromDaemonSet(d *appsv1.DaemonSet) Workload {
	return Workload{
		Object:          desired.Object{Namespace: d.Namespace, Kind: desired.DaemonSet, Name: d.Name},
		Meta:            d.ObjectMeta,
		PodLabels:       d.Spec.Template.Labels,
		Wanted:          int(d.Status.DesiredNumberScheduled),
		Ready:           int(d.Status.NumberReady),
		Updated:         int(d.Status.UpdatedNumberScheduled),
		isStatusCurrent: d.Status.ObservedGeneration >= d.Generation,
		apiObject:       d,
	}
}

// FindWorkload returns the workload with the given namespace, kind and name.
func FindWorkload(workloads []Workload, object desired.Object) (Workload, bool) {
	for _, workload := range workloads {
		if workload.Object == object {
			return workload, true
		}
	}
	return Workload{}, false
}

func replicasOrDefault(replicas *int32) int {
	if replicas == nil {
		return 1
	}
	return int(*replicas)
}
