package kubestate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// Endpoints is the verdict of the endpoints gate on the required Services, each named NAMESPACE/NAME.
func Endpoints(required []string, services []corev1.Service, endpointSlices []discoveryv1.EndpointSlice) converge.CheckResult {
	types, ready, unready := map[string]corev1.ServiceType{}, map[string]int{}, map[string]int{}
	for _, service := range services {
		types[service.Namespace+"/"+service.Name] = service.Spec.Type
	}
	for _, slice := range endpointSlices {
		name := slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]
		for _, endpoint := range slice.Endpoints {
			// The API says to take a missing condition for ready.
			condition := endpoint.Conditions.Ready
			if condition == nil || *condition {
				ready[name] += len(endpoint.Addresses)
			} else {
				unready[name]++
			}
		}
	}
	var problems []string
	for _, name := range required {
		kind, exists := types[name]
		switch {
		case !exists:
			problems = append(problems, name+": there is no such Service")
		case ready[name] > 0:
		case kind == corev1.ServiceTypeExternalName:
			problems = append(problems, name+": an ExternalName Service never has endpoints; use a services check for it")
		case unready[name] > 0:
			problems = append(problems, fmt.Sprintf("%s: 0 of %s ready", name, text.Count(unready[name], "endpoint")))
		default:
			problems = append(problems, name+": no endpoints")
		}
	}
	return converge.NewCheckResult(text.Count(len(required), "Service")+" with ready endpoints", problems)
}
