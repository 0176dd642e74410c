package kubeclient

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

// Workloads returns the Deployments, StatefulSets and DaemonSets.
func (c *Client) Workloads(ctx context.Context, scope Scope) ([]kubestate.Workload, error) {
	var all []kubestate.Workload
	for _, kind := range []desired.Kind{desired.Deployment, desired.StatefulSet, desired.DaemonSet} {
		workloads, err := c.WorkloadsOfKind(ctx, scope, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, workloads...)
	}
	return all, nil
}

// WorkloadsOfKind returns either the Deployments, the StatefulSets or the DaemonSets.
func (c *Client) WorkloadsOfKind(ctx context.Context, scope Scope, kind desired.Kind) ([]kubestate.Workload, error) {
	apps := c.api.AppsV1()
	switch kind {
	case desired.Deployment:
		return listInScope(ctx, scope, apps.Deployments, func(page *appsv1.DeploymentList) []kubestate.Workload {
			return convertAll(page.Items, kubestate.FromDeployment)
		})
	case desired.StatefulSet:
		return listInScope(ctx, scope, apps.StatefulSets, func(page *appsv1.StatefulSetList) []kubestate.Workload {
			return convertAll(page.Items, kubestate.FromStatefulSet)
		})
	default:
		return listInScope(ctx, scope, apps.DaemonSets, func(page *appsv1.DaemonSetList) []kubestate.Workload {
			return convertAll(page.Items, kubestate.FromDaemonSet)
		})
	}
}

// Pods returns the pods, and the ReplicaSets that link them to their Deployments.
func (c *Client) Pods(ctx context.Context, scope Scope) (kubestate.Pods, error) {
	pods, err := c.PodsWithoutReplicaSets(ctx, scope)
	if err != nil {
		return pods, err
	}
	items := func(page *appsv1.ReplicaSetList) []appsv1.ReplicaSet { return page.Items }
	pods.ReplicaSets, err = listInScope(ctx, scope, c.api.AppsV1().ReplicaSets, items)
	return pods, err
}

// PodsWithoutReplicaSets is Pods for a caller that does not need to know which Deployment a pod belongs to.
func (c *Client) PodsWithoutReplicaSets(ctx context.Context, scope Scope) (kubestate.Pods, error) {
	items := func(page *corev1.PodList) []corev1.Pod { return page.Items }
	pods, err := listInScope(ctx, scope, c.api.CoreV1().Pods, items)
	return kubestate.Pods{Items: pods}, err
}

// Namespaces returns those namespaces of the scope that exist.
func (c *Client) Namespaces(ctx context.Context, scope Scope) ([]corev1.Namespace, error) {
	client := c.api.CoreV1().Namespaces()
	if len(scope) == 0 {
		return listAll(ctx, client, func(page *corev1.NamespaceList) []corev1.Namespace { return page.Items })
	}

	// A user whose rights are limited to the scope may get these namespaces, but may not list all.
	var namespaces []corev1.Namespace
	for _, name := range scope {
		namespace, err := client.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		namespaces = append(namespaces, *namespace)
	}
	return namespaces, nil
}
