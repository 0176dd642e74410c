package kubeclient

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

// Services returns the Services.
func (c *Client) Services(ctx context.Context, scope Scope) ([]corev1.Service, error) {
	items := func(page *corev1.ServiceList) []corev1.Service { return page.Items }
	return listInScope(ctx, scope, c.api.CoreV1().Services, items)
}

// EndpointSlices returns the EndpointSlices.
func (c *Client) EndpointSlices(ctx context.Context, scope Scope) ([]discoveryv1.EndpointSlice, error) {
	items := func(page *discoveryv1.EndpointSliceList) []discoveryv1.EndpointSlice { return page.Items }
	return listInScope(ctx, scope, c.api.DiscoveryV1().EndpointSlices, items)
}

// Routes returns the hosts of the Ingresses and, if the cluster has the Gateway API, those of the HTTPRoutes.
func (c *Client) Routes(ctx context.Context, scope Scope) (kubestate.Routes, error) {
	items := func(page *networkingv1.IngressList) []networkingv1.Ingress { return page.Items }
	ingresses, err := listInScope(ctx, scope, c.api.NetworkingV1().Ingresses, items)
	if err != nil {
		return nil, err
	}

	httpRoutes, _, err := listCustom[kubestate.HTTPRoute](ctx, c, scope, "gateway.networking.k8s.io", "httproutes")
	if err != nil {
		return nil, err
	}
	return kubestate.NewRoutes(ingresses, httpRoutes), nil
}
