package kubestate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// NamespacesOf returns the distinct namespaces of Services that are each given as NAMESPACE/NAME.
func NamespacesOf(services []string) []string {
	var namespaces []string
	for _, service := range services {
		namespace, _, _ := strings.Cut(service, "/")
		if !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// CheckEndpoints checks the endpoints gate. Each required Service, given as NAMESPACE/NAME, needs a ready endpoint.
func CheckEndpoints(
	required []string, services []corev1.Service, endpointSlices []discoveryv1.EndpointSlice,
) converge.CheckResult {
	serviceTypes := map[string]corev1.ServiceType{}
	for _, service := range services {
		serviceTypes[service.Namespace+"/"+service.Name] = service.Spec.Type
	}
	ready, unready := countEndpoints(endpointSlices)

	var problems []string
	for _, name := range required {
		serviceType, exists := serviceTypes[name]
		switch {
		case !exists:
			problems = append(problems, name+": there is no such Service")
		case ready[name] > 0:
			continue
		case serviceType == corev1.ServiceTypeExternalName:
			problems = append(problems, name+": an ExternalName Service never has endpoints; use a services check for it")
		case unready[name] > 0:
			problems = append(problems, fmt.Sprintf("%s: 0 of %s ready", name, text.Count(unready[name], "endpoint")))
		default:
			problems = append(problems, name+": no endpoints")
		}
	}
	return converge.NewCheckResult(text.Count(len(required), "Service")+" with ready endpoints", problems)
}

// countEndpoints counts by the NAMESPACE/NAME of the Service.
func countEndpoints(endpointSlices []discoveryv1.EndpointSlice) (ready, unready map[string]int) {
	ready = map[string]int{}
	unready = map[string]int{}
	for _, slice := range endpointSlices {
		service := slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]
		for _, endpoint := range slice.Endpoints {
			// The API's documentation says to treat a missing condition as ready.
			isReady := endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
			if isReady {
				ready[service] += len(endpoint.Addresses)
			} else {
				unready[service]++
			}
		}
	}
	return ready, unready
}
