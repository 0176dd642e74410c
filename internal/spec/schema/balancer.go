package schema

import (
	"fmt"
	"net/netip"
	"path"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// Balancer is the load_balancer section of a service.
type Balancer struct {
	Provider document.Value[Enum[balancerProviders]] `key:"provider"`
	Name     document.Value[string]                  `key:"name"`

	// The keys of Listener are the short form of a list with one item.
	Listener
	Listeners document.Value[Listeners] `key:"listeners"`

	Algorithm      document.Value[Enum[balancerAlgorithms]] `key:"algorithm"`
	Certificate    document.Value[Certificates]             `key:"certificate"`
	RedirectHTTP   document.Value[bool]                     `key:"redirect_http"`
	StickySessions document.Value[StickySessions]           `key:"sticky_sessions"`

	// These keys are for the provider hetzner.
	Type               document.Value[Keyword]            `key:"type"`
	Location           document.Value[Keyword]            `key:"location"`
	Token              document.Value[SecretRef]          `key:"token"`
	Public             document.Value[bool]               `key:"public"`
	ManagedCertificate document.Value[ManagedCertificate] `key:"managed_certificate"`

	// These keys are for the provider nginx.
	Servers document.Value[[]document.Value[string]] `key:"servers"`
	Listen  document.Value[ListenAddress]            `key:"listen"`
	Key     document.Value[NginxPath]                `key:"key"`
	Nginx   document.Value[Nginx]                    `key:"nginx"`
}

// Listener is a port of a load balancer.
type Listener struct {
	Port            document.Value[Port]                   `key:"port"`
	Protocol        document.Value[Enum[serviceProtocols]] `key:"protocol"`
	BackendPort     document.Value[Port]                   `key:"backend_port"`
	BackendProtocol document.Value[Enum[serviceProtocols]] `key:"backend_protocol"`
	ProxyProtocol   document.Value[bool]                   `key:"proxy_protocol"`
}

// Listeners is the list of a load balancer's ports.
type Listeners []document.Value[Listener]

// DecodeNode implements document.Decodable. It shows the right form to someone who has written a bare port.
func (l *Listeners) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	items := node.Items
	if node.Kind == document.Scalar {
		items = []*document.Node{node}
	}

	for _, item := range items {
		if item.Kind != document.Scalar || item.IsNull() {
			continue
		}
		example := "{port: 443, backend_port: 8443}"
		isPort := Validate[Port](item.Text) == nil
		if isPort {
			example = "{port: " + item.Text + "}"
		}
		problems.Add(item.At, "a listener must be a map; write it like listeners: [%s]", example)
		return false
	}
	return document.Decode(node, key, (*[]document.Value[Listener])(l), problems)
}

// Certificates is written as one certificate, or as a list of them.
type Certificates []string

// DecodeNode implements document.Decodable.
func (c *Certificates) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		node = &document.Node{Kind: document.List, At: node.At, Items: []*document.Node{node}}
	}
	return document.Decode(node, key, (*[]string)(c), problems)
}

// Schema implements document.SchemaProvider.
func (Certificates) Schema() document.Schema { return nameOr[[]string]() }

// ManagedCertificate is written as a list of domains, or as true for the service's own name in DNS.
type ManagedCertificate struct {
	Enabled bool
	Domains []CertificateDomain
}

// DecodeNode implements document.Decodable.
func (m *ManagedCertificate) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind != document.Scalar {
		m.Enabled = true
		return document.Decode(node, key, &m.Domains, problems)
	}
	if strings.Contains(node.Text, ".") {
		return m.DecodeNode(&document.Node{Kind: document.List, At: node.At, Items: []*document.Node{node}}, key, problems)
	}
	return document.Decode(node, key, &m.Enabled, problems)
}

// Schema implements document.SchemaProvider.
func (ManagedCertificate) Schema() document.Schema {
	return document.Schema{AnyOf: []document.Schema{document.SchemaOf[bool](), nameOr[[]string]()}}
}

// CertificateDomain is a full domain name, which may start with a wildcard. It is converted like a DomainName.
type CertificateDomain string

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *CertificateDomain) UnmarshalText(data []byte) error {
	name := strings.TrimSuffix(strings.ToLower(string(data)), ".")
	*d = CertificateDomain(name)

	host := strings.TrimPrefix(name, "*.")
	_, err := netip.ParseAddr(host)
	isAddress := err == nil
	if isAddress || !strings.Contains(host, ".") || !IsHostname(host, LowerAlphanumeric, "-") {
		return fmt.Errorf("%q cannot be in a certificate; write a full name like www.example.com or *.example.com", data)
	}
	return nil
}

// StickySessions is written as true or false, or as a map that turns them on with a cookie of one's own.
type StickySessions struct {
	Enabled bool
	Cookie  Cookie
}

// Cookie is the cookie of sticky sessions.
type Cookie struct {
	Name     document.Value[CookieName] `key:"cookie_name"`
	Lifetime document.Value[Duration]   `key:"cookie_lifetime"`
}

// DecodeNode implements document.Decodable.
func (s *StickySessions) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return document.Decode(node, key, &s.Enabled, problems)
	}
	s.Enabled = true
	return document.Decode(node, key, &s.Cookie, problems)
}

// Schema implements document.SchemaProvider.
func (StickySessions) Schema() document.Schema {
	return document.Schema{AnyOf: []document.Schema{document.SchemaOf[bool](), document.SchemaOf[Cookie]()}}
}

// CookieName is the name of an HTTP cookie, of no more than the length that Hetzner takes.
type CookieName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *CookieName) UnmarshalText(data []byte) error {
	*n = CookieName(data)
	if len(data) == 0 || len(data) > 100 || strings.Trim(string(data), Alphanumeric+"-_.") != "" {
		return fmt.Errorf("%q cannot name a cookie; use up to 100 letters, digits, hyphens, underscores and dots", data)
	}
	return nil
}

// Nginx describes an nginx installation whose layout is not Debian's.
type Nginx struct {
	HTTPDir   document.Value[NginxPath] `key:"http_dir"`
	StreamDir document.Value[NginxPath] `key:"stream_dir"`
	MainDir   document.Value[NginxPath] `key:"main_dir"`
	Command   document.Value[Command]   `key:"command"`
	PIDFile   document.Value[NginxPath] `key:"pid_file"`
}

// ListenAddress is an IP address, or the word public or private. 0.0.0.0 is converted to "", which means all addresses.
type ListenAddress string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *ListenAddress) UnmarshalText(data []byte) error {
	word := strings.ToLower(string(data))
	switch word {
	case "public", "private", "::":
		*a = ListenAddress(word)
	case "0.0.0.0":
		*a = ""
	default:
		if err := (*PublicAddress)(a).UnmarshalText(data); err != nil {
			return fmt.Errorf("%q is not an address to listen on; write an IP address, public or private", data)
		}
	}
	return nil
}

// NginxPath is an absolute path on a host, without the characters that nginx reads as variables, patterns or quoting.
type NginxPath string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *NginxPath) UnmarshalText(data []byte) error {
	written := string(data)
	hasSpecial := strings.ContainsAny(written, `$*?[\"`) || hasControl(written)
	if !path.IsAbs(written) || len(written) > 256 || hasSpecial {
		return fmt.Errorf(`%q is not a path for nginx; start it with /, keep it to 256 bytes, `+
			`and leave out $ * ? [ \ and "`, written)
	}
	*p = NginxPath(path.Clean(written))
	return nil
}
