package desired

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// Gates has the settings of each gate that runs.
type Gates struct {
	// Namespaces, if any, are the only ones that gates and heals look through.
	Namespaces []string       `json:"namespaces,omitempty"`
	Ingress    *IngressGate   `json:"ingress,omitempty"`
	Services   *ServicesGate  `json:"services,omitempty"`
	Endpoints  *EndpointsGate `json:"endpoints,omitempty"`
	Flux       *ObjectsGate   `json:"flux,omitempty"`
	Workloads  *ObjectsGate   `json:"workloads,omitempty"`
	Stability  StabilityGate  `json:"stability"`
}

// IgnoredWorkloads matches what the gates have been told not to wait for. Its crash loops do not count, and it is not healed.
func (g Gates) IgnoredWorkloads() Patterns {
	if g.Workloads == nil {
		return g.Stability.Ignore
	}
	return slices.Concat(g.Workloads.Ignore, g.Stability.Ignore)
}

// HeaderSecrets names the secrets that the services gate sends.
func (g Gates) HeaderSecrets() (names []string) {
	if g.Services == nil {
		return nil
	}
	for _, check := range g.Services.Checks {
		for _, header := range check.Headers {
			if header.Secret != "" {
				names = append(names, header.Secret)
			}
		}
	}
	return names
}

// Probe is how to send an HTTP request, and which statuses to accept.
type Probe struct {
	Statuses       []int         `json:"statuses"`
	RequestTimeout text.Duration `json:"within"`
	// Via is HOST or HOST:PORT, to connect to in place of the URL's.
	Via      string `json:"via,omitempty"`
	Insecure bool   `json:"insecure,omitempty"`
	// CA holds certificates in PEM, to trust beside the system's.
	CA string `json:"ca,omitempty"`
	// Tunnel sends the request the way that the API is reached.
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

// HTTPCheck is one URL, and what it must answer.
type HTTPCheck struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	Probe
	Headers       []Header `json:"headers,omitempty"`
	Body          string   `json:"body,omitempty"`
	ExpectHeaders []Header `json:"expect_headers,omitempty"`
}

// Header has a value, or names a sealed one among the credentials.
type Header struct {
	Name   string `json:"name"`
	Value  string `json:"value,omitempty"`
	Secret string `json:"secret,omitempty"`
}

// EndpointsGate waits for Services, each named NAMESPACE/NAME.
type EndpointsGate struct {
	Timing
	Required []string `json:"required,omitempty"`
}

// ObjectsGate waits for all objects of some kinds, except those whose NAMESPACE/KIND/NAME is ignored.
type ObjectsGate struct {
	Timing
	Ignore Patterns `json:"ignore,omitempty"`
}

// StabilityGate waits until the other gates have held for a whole window.
type StabilityGate struct {
	Timing
	Window text.Duration `json:"window"`
	// Ignore matches the NAMESPACE/KIND/NAME of workloads and pods whose crash loops do not count.
	Ignore Patterns `json:"ignore,omitempty"`
}
