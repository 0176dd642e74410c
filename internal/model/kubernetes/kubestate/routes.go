package kubestate

import (
	"cmp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/model/desired"
)

// HTTPRoute is what matters of one, in any version of the Gateway API.
type HTTPRoute struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Hostnames []string `json:"hostnames"`
		Rules     []struct {
			BackendRefs []struct {
				Group     string `json:"group"`
				Kind      string `json:"kind"`
				Namespace string `json:"namespace"`
				Name      string `json:"name"`
				Weight    *int   `json:"weight"`
			} `json:"backendRefs"`
		} `json:"rules"`
	} `json:"spec"`
}

// Routes has, for each host, the Services behind it as NAMESPACE/NAME.
type Routes map[string][]string

// NewRoutes leaves out objects that are being deleted.
func NewRoutes(ingresses []networkingv1.Ingress, httpRoutes []HTTPRoute) Routes {
	routes := Routes{}
	for _, ingress := range ingresses {
		for _, rule := range ingress.Spec.Rules {
			if rule.Host != "" && ingress.DeletionTimestamp == nil {
				routes[rule.Host] = append(routes[rule.Host], ingressBackends(ingress, rule)...)
			}
		}
	}
	for _, route := range httpRoutes {
		for _, host := range route.Spec.Hostnames {
			if route.DeletionTimestamp == nil {
				routes[host] = append(routes[host], route.backends()...)
			}
		}
	}
	return routes
}

func ingressBackends(ingress networkingv1.Ingress, rule networkingv1.IngressRule) (services []string) {
	backends := []*networkingv1.IngressBackend{ingress.Spec.DefaultBackend}
	if rule.HTTP != nil {
		backends = nil
		for _, path := range rule.HTTP.Paths {
			backends = append(backends, &path.Backend)
		}
	}
	for _, backend := range backends {
		if backend != nil && backend.Service != nil {
			services = append(services, ingress.Namespace+"/"+backend.Service.Name)
		}
	}
	return services
}

func (r HTTPRoute) backends() (services []string) {
	for _, rule := range r.Spec.Rules {
		for _, ref := range rule.BackendRefs {
			if ref.Group == "" && cmp.Or(ref.Kind, "Service") == "Service" && (ref.Weight == nil || *ref.Weight > 0) {
				services = append(services, cmp.Or(ref.Namespace, r.Namespace)+"/"+ref.Name)
			}
		}
	}
	return services
}

// Hosts returns those to probe, sorted.
func (r Routes) Hosts(ignore desired.Patterns) (hosts []string) {
	for host := range r {
		if !strings.Contains(host, "*") && !ignore.Match(host) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// behind returns the Services that get a host's requests. A wildcard counts only if nothing names the host.
func (r Routes) behind(host string) []string {
	if services, named := r[host]; named {
		return services
	}
	_, domain, _ := strings.Cut(host, ".")
	return r["*."+domain]
}
