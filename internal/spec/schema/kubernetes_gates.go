package schema

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

// Converge is the kubernetes.converge section, which has a key for each readiness gate.
type Converge struct {
	Namespaces []ObjectName          `key:"namespaces"`
	Ingress    Toggle[IngressGate]   `key:"ingress"`
	Services   Toggle[ServicesGate]  `key:"services"`
	Endpoints  Toggle[EndpointsGate] `key:"endpoints"`
	Flux       Toggle[ObjectsGate]   `key:"flux"`
	Workloads  Toggle[ObjectsGate]   `key:"workloads"`
	Stability  StabilityGate         `key:"stability"`
}

// Timing holds the keys that every gate has.
type Timing struct {
	Timeout document.Value[Duration] `key:"timeout"`
	Poll    document.Value[Duration] `key:"poll"`
}

// HTTPProbe holds the keys that say how to send a request, and which statuses to accept.
type HTTPProbe struct {
	Statuses       document.Value[[]HTTPStatus]     `key:"statuses"`
	RequestTimeout document.Value[Duration]         `key:"request_timeout"`
	Via            document.Value[HostOptionalPort] `key:"via"`
	Insecure       document.Value[bool]             `key:"insecure"`
	CA             document.Value[LocalPath]        `key:"ca"`
	Tunnel         document.Value[bool]             `key:"tunnel"`
}

// Over returns the probe with inherited values where it sets none.
func (p HTTPProbe) Over(inherited HTTPProbe) HTTPProbe {
	// Insecure and CA exclude each other, so a probe that chooses one inherits neither.
	if p.Insecure.V || p.CA.IsSet() {
		inherited.Insecure = document.Value[bool]{}
		inherited.CA = document.Value[LocalPath]{}
	}
	return HTTPProbe{
		Statuses:       p.Statuses.Over(inherited.Statuses),
		RequestTimeout: p.RequestTimeout.Over(inherited.RequestTimeout),
		Via:            p.Via.Over(inherited.Via),
		Insecure:       p.Insecure.Over(inherited.Insecure),
		CA:             p.CA.Over(inherited.CA),
		Tunnel:         p.Tunnel.Over(inherited.Tunnel),
	}
}

// IngressGate is the converge.ingress section.
type IngressGate struct {
	Timing
	HTTPProbe
	IgnoreHosts []HostPattern `key:"ignore_hosts"`
}

// ServicesGate is the converge.services section. Its checks inherit its HTTPProbe.
type ServicesGate struct {
	Timing
	HTTPProbe
	Checks []document.Value[HTTPCheck] `key:"checks"`
}

// HTTPCheck is one URL and the response that is expected from it.
type HTTPCheck struct {
	Name document.Value[Identifier] `key:"name"`
	URL  document.Value[WebURL]     `key:"url"`
	HTTPProbe
	Headers       document.Map[HeaderValue] `key:"headers"`
	Body          document.Value[string]    `key:"body"`
	ExpectHeaders document.Map[HeaderText]  `key:"expect_headers"`
}

// EndpointsGate is the converge.endpoints section.
type EndpointsGate struct {
	Timing
	Required []ServiceName `key:"required"`
}

// ObjectsGate is the converge.flux or the converge.workloads section.
type ObjectsGate struct {
	Timing
	Ignore           []document.Value[string] `key:"ignore"`
	IgnoreNamespaces []NamePattern            `key:"ignore_namespaces"`
}

// StabilityGate is the converge.stability section.
type StabilityGate struct {
	ObjectsGate
	Window document.Value[Duration] `key:"window"`
}

// HeaderValue is the value of a request header. It is text or a secret.
type HeaderValue struct {
	Text   HeaderText
	Secret SecretRef
}

// DecodeNode implements document.Decodable.
func (v *HeaderValue) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Mapping {
		return document.Decode(node, key, &v.Secret, problems)
	}
	return document.Decode(node, key, &v.Text, problems)
}

// Schema implements document.SchemaProvider.
func (HeaderValue) Schema() document.Schema { return nameOr[SecretRef]() }

// HeaderText is text that can be sent in an HTTP header.
type HeaderText string

// UnmarshalText implements encoding.TextUnmarshaler. Its error does not quote the text, so it can also check a secret.
func (h *HeaderText) UnmarshalText(data []byte) error {
	*h = HeaderText(data)
	if hasControl(strings.ReplaceAll(string(data), "\t", " ")) {
		return errors.New("a header cannot hold line breaks or other control characters; keep it to one line")
	}
	return nil
}

// IsNamePattern reports whether s is a valid NamePattern.
func IsNamePattern(s string) bool { return desired.IsObjectName(strings.ReplaceAll(s, "*", "x")) }

// NamePattern is an ObjectName in which * matches anything.
type NamePattern string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *NamePattern) UnmarshalText(data []byte) error {
	*p = NamePattern(data)
	if !IsNamePattern(string(data)) {
		return fmt.Errorf(
			"%q is not a name in Kubernetes; use lower-case letters, digits, hyphens and dots, and * for anything", data)
	}
	return nil
}

// HostPattern is a host name in which * matches anything. It is converted to lower case, and loses its final dot.
type HostPattern string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *HostPattern) UnmarshalText(data []byte) error {
	pattern := strings.TrimSuffix(strings.ToLower(string(data)), ".")
	*p = HostPattern(pattern)
	if !IsNamePattern(pattern) {
		return fmt.Errorf(
			"%q is not a host name; write it like old.example.com or *.example.com, with no scheme, port or path", data)
	}
	return nil
}

// ServiceName names a Kubernetes Service as NAMESPACE/NAME.
type ServiceName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *ServiceName) UnmarshalText(data []byte) error {
	*n = ServiceName(data)
	namespace, name, _ := strings.Cut(string(data), "/")
	if !desired.IsObjectName(namespace) || !desired.IsObjectName(name) {
		return fmt.Errorf("%q is not a Service's NAMESPACE/NAME; write it in lower case, like shop/storefront", data)
	}
	return nil
}
