package desired

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// Gates holds the settings of the readiness gates. A gate that is nil does not run.
type Gates struct {
	// Namespaces restricts the gates and healing to these namespaces. It is empty for all of them.
	Namespaces []string       `json:"namespaces,omitempty"`
	Ingress    *IngressGate   `json:"ingress,omitempty"`
	Services   *ServicesGate  `json:"services,omitempty"`
	Endpoints  *EndpointsGate `json:"endpoints,omitempty"`
	Flux       *ObjectsGate   `json:"flux,omitempty"`
	Workloads  *ObjectsGate   `json:"workloads,omitempty"`
	Stability  StabilityGate  `json:"stability"`
}

// IgnoredWorkloads matches the workloads that the gates do not wait for. They are not healed, and their crash loops do
// not count against stability.
func (g Gates) IgnoredWorkloads() Patterns {
	if g.Workloads == nil {
		return g.Stability.Ignore
	}
	return slices.Concat(g.Workloads.Ignore, g.Stability.Ignore)
}

// HeaderSecrets returns the names of the secrets that the services gate sends as HTTP headers.
func (g Gates) HeaderSecrets() []string {
	if g.Services == nil {
		return nil
	}
	var names []string
	for _, check := range g.Services.Checks {
		for _, header := range check.Headers {
			if header.Secret != "" {
				names = append(names, header.Secret)
			}
		}
	}
	return names
}

// Probe says how to send an HTTP request, and which statuses to accept.
type Probe struct {
	Statuses       []int         `json:"statuses"`
	RequestTimeout text.Duration `json:"within"`
	// Via is a HOST or HOST:PORT to connect to instead of the one in the URL.
	Via      string `json:"via,omitempty"`
	Insecure bool   `json:"insecure,omitempty"`
	// CA holds certificates in PEM format, which are trusted in addition to the system's.
	CA string `json:"ca,omitempty"`
	// Tunnel sends the request through the SSH tunnel that is used for the Kubernetes API.
	Tunnel bool `json:"tunnel,omitempty"`
}

// IngressGate probes every host that an Ingress or an HTTPRoute names.
type IngressGate struct {
	Timing
	Probe
	IgnoreHosts Patterns `json:"ignore_hosts,omitempty"`
}

// ServicesGate probes URLs.
type ServicesGate struct {
	Timing
	Checks []HTTPCheck `json:"checks,omitempty"`
}

// HTTPCheck is one URL and the response that is expected from it.
type HTTPCheck struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	Probe
	Headers       []Header `json:"headers,omitempty"`
	Body          string   `json:"body,omitempty"`
	ExpectHeaders []Header `json:"expect_headers,omitempty"`
}

// Header is an HTTP header. It has either a Value, or the name of a Secret in the run's credentials.
type Header struct {
	Name   string `json:"name"`
	Value  string `json:"value,omitempty"`
	Secret string `json:"secret,omitempty"`
}

// EndpointsGate waits until Services have ready endpoints. Each required one is named NAMESPACE/NAME.
type EndpointsGate struct {
	Timing
	Required []string `json:"required,omitempty"`
}

// ObjectsGate waits for all objects of some kinds, except those whose NAMESPACE/KIND/NAME is ignored.
type ObjectsGate struct {
	Timing
	Ignore Patterns `json:"ignore,omitempty"`
}

// StabilityGate waits until the other gates have passed for a whole window.
type StabilityGate struct {
	Timing
	Window text.Duration `json:"window"`
	// Ignore matches the NAMESPACE/KIND/NAME of workloads and pods whose crash loops do not count.
	Ignore Patterns `json:"ignore,omitempty"`
}
