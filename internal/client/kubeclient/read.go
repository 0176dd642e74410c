package kubeclient

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

const pageSize = 500

// Scope is some namespaces or, if empty, all.
type Scope []string

type lister[List any] interface {
	List(context.Context, metav1.ListOptions) (List, error)
}

// list reads every page in every namespace of the scope.
func list[Lister lister[List], List metav1.ListInterface, Item any](ctx context.Context, scope Scope, in func(string) Lister, items func(List) []Item) (all []Item, err error) {
	if len(scope) == 0 {
		scope = Scope{metav1.NamespaceAll}
	}
	for _, namespace := range scope {
		for options, more := (metav1.ListOptions{Limit: pageSize}), true; more; more = options.Continue != "" {
			page, err := in(namespace).List(ctx, options)
			if err != nil {
				return nil, err
			}
			all, options.Continue = append(all, items(page)...), page.GetContinue()
		}
	}
	return all, nil
}

func asWorkloads[T any](items []T, convert func(*T) kubestate.Workload) (workloads []kubestate.Workload) {
	for i := range items {
		workloads = append(workloads, convert(&items[i]))
	}
	return workloads
}

// WorkloadsOf returns the Deployments, the StatefulSets or the DaemonSets.
func (c *Client) WorkloadsOf(ctx context.Context, scope Scope, kind desired.Kind) ([]kubestate.Workload, error) {
	apps := c.api.AppsV1()
	switch kind {
	case desired.Deployment:
		return list(ctx, scope, apps.Deployments, func(l *appsv1.DeploymentList) []kubestate.Workload {
			return asWorkloads(l.Items, kubestate.FromDeployment)
		})
	case desired.StatefulSet:
		return list(ctx, scope, apps.StatefulSets, func(l *appsv1.StatefulSetList) []kubestate.Workload {
			return asWorkloads(l.Items, kubestate.FromStatefulSet)
		})
	default:
		return list(ctx, scope, apps.DaemonSets, func(l *appsv1.DaemonSetList) []kubestate.Workload {
			return asWorkloads(l.Items, kubestate.FromDaemonSet)
		})
	}
}

// Workloads returns those of all three kinds.
func (c *Client) Workloads(ctx context.Context, scope Scope) (all []kubestate.Workload, err error) {
	for _, kind := range []desired.Kind{desired.Deployment, desired.StatefulSet, desired.DaemonSet} {
		workloads, err := c.WorkloadsOf(ctx, scope, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, workloads...)
	}
	return all, nil
}

// PodsAlone returns pods without their ReplicaSets.
func (c *Client) PodsAlone(ctx context.Context, scope Scope) (pods kubestate.Pods, err error) {
	pods.Items, err = list(ctx, scope, c.api.CoreV1().Pods, func(l *corev1.PodList) []corev1.Pod { return l.Items })
	return pods, err
}

// Pods returns pods and ReplicaSets.
func (c *Client) Pods(ctx context.Context, scope Scope) (kubestate.Pods, error) {
	pods, err := c.PodsAlone(ctx, scope)
	if err == nil {
		pods.ReplicaSets, err = list(ctx, scope, c.api.AppsV1().ReplicaSets, func(l *appsv1.ReplicaSetList) []appsv1.ReplicaSet { return l.Items })
	}
	return pods, err
}

// Services returns the Services.
func (c *Client) Services(ctx context.Context, scope Scope) ([]corev1.Service, error) {
	return list(ctx, scope, c.api.CoreV1().Services, func(l *corev1.ServiceList) []corev1.Service { return l.Items })
}

// EndpointSlices returns the EndpointSlices.
func (c *Client) EndpointSlices(ctx context.Context, scope Scope) ([]discoveryv1.EndpointSlice, error) {
	return list(ctx, scope, c.api.DiscoveryV1().EndpointSlices, func(l *discoveryv1.EndpointSliceList) []discoveryv1.EndpointSlice { return l.Items })
}

// Routes returns the hosts of the Ingresses and, if the cluster has the Gateway API, of the HTTPRoutes.
func (c *Client) Routes(ctx context.Context, scope Scope) (kubestate.Routes, error) {
	ingresses, err := list(ctx, scope, c.api.NetworkingV1().Ingresses, func(l *networkingv1.IngressList) []networkingv1.Ingress { return l.Items })
	if err != nil {
		return nil, err
	}
	httpRoutes, _, err := listCustom[kubestate.HTTPRoute](ctx, c, scope, "gateway.networking.k8s.io", "httproutes")
	return kubestate.NewRoutes(ingresses, httpRoutes), err
}

// Namespaces returns those of the scope that exist.
func (c *Client) Namespaces(ctx context.Context, scope Scope) (namespaces []corev1.Namespace, err error) {
	api := c.api.CoreV1().Namespaces()
	if len(scope) == 0 {
		return list(ctx, nil, func(string) lister[*corev1.NamespaceList] { return api }, func(l *corev1.NamespaceList) []corev1.Namespace { return l.Items })
	}
	for _, name := range scope {
		namespace, err := api.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			namespaces = append(namespaces, *namespace)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return namespaces, nil
}

// NodeLabels returns each node's labels, by its name.
func (c *Client) NodeLabels(ctx context.Context) (map[string]map[string]string, error) {
	nodes, err := list(ctx, nil, func(string) lister[*corev1.NodeList] { return c.api.CoreV1().Nodes() }, func(l *corev1.NodeList) []corev1.Node { return l.Items })
	labels := make(map[string]map[string]string, len(nodes))
	for _, node := range nodes {
		labels[node.Name] = node.Labels
	}
	return labels, err
}
