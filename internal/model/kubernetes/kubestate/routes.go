package kubestate

import (
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/model/desired"
)

// HTTPRoute has the fields that all versions of the Gateway API's HTTPRoute share.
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

// Routes maps each host name to the Services that get its requests, each as NAMESPACE/NAME.
type Routes map[string][]string

// NewRoutes collects the hosts of all Ingresses and HTTPRoutes that are not being deleted.
func NewRoutes(ingresses []networkingv1.Ingress, httpRoutes []HTTPRoute) Routes {
	routes := Routes{}
	for _, ingress := range ingresses {
		if ingress.DeletionTimestamp != nil {
			continue
		}
		for _, rule := range ingress.Spec.Rules {
			if rule.Host != "" {
				routes[rule.Host] = append(routes[rule.Host], ingressServices(ingress, rule)...)
			}
		}
	}
	for _, route := range httpRoutes {
		if route.DeletionTimestamp != nil {
			continue
		}
		for _, host := range route.Spec.Hostnames {
			routes[host] = append(routes[host], route.services()...)
		}
	}
	return routes
}

func ingressServices(ingress networkingv1.Ingress, rule networkingv1.IngressRule) []string {
	var backends []*networkingv1.IngressBackend
	if rule.HTTP == nil {
		backends = append(backends, ingress.Spec.DefaultBackend)
	} else {
		for _, path := range rule.HTTP.Paths {
			backends = append(backends, &path.Backend)
		}
	}

	var services []string
	for _, backend := range backends {
		if backend != nil && backend.Service != nil {
			services = append(services, ingress.Namespace+"/"+backend.Service.Name)
		}
	}
	return services
}

func (r HTTPRoute) services() []string {
	var services []string
	for _, rule := range r.Spec.Rules {
		for _, backend := range rule.BackendRefs {
			isService := backend.Group == "" && (backend.Kind == "" || backend.Kind == "Service")
			getsTraffic := backend.Weight == nil || *backend.Weight > 0
			if !isService || !getsTraffic {
				continue
			}
			namespace := backend.Namespace
			if namespace == "" {
				namespace = r.Namespace
			}
			services = append(services, namespace+"/"+backend.Name)
		}
	}
	return services
}

// IngressChecks returns the ingress gate's HTTP checks, sorted: one for each host that is not a wildcard or ignored.
func (r Routes) IngressChecks(gate desired.IngressGate) []desired.HTTPCheck {
	var hosts []string
	for host := range r {
		if !strings.Contains(host, "*") && !gate.IgnoreHosts.Match(host) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)

	var checks []desired.HTTPCheck
	for _, host := range hosts {
		checks = append(checks, desired.HTTPCheck{Name: host, URL: "https://" + host + "/", Probe: gate.Probe})
	}
	return checks
}

// servicesFor returns the Services that get a host's requests. A wildcard counts only if no route names the host.
func (r Routes) servicesFor(host string) []string {
	if services, isNamed := r[host]; isNamed {
		return services
	}
	_, parentDomain, _ := strings.Cut(host, ".")
	return r["*."+parentDomain]
}
