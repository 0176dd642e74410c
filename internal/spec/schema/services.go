package schema

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// Service is an entry of services.
type Service struct {
	Instances        document.Value[Instances]              `key:"instances"`
	Port             document.Value[Port]                   `key:"port"`
	Protocol         document.Value[Enum[serviceProtocols]] `key:"protocol"`
	Health           Health                                 `key:"health"`
	HeartbeatTimeout document.Value[DurationOrZero]         `key:"heartbeat_timeout"`
	Drain            document.Value[DurationOrZero]         `key:"drain"`
	PublishAddress   document.Value[PublicAddresses]        `key:"publish_address"`
	Balancer         document.Value[Balancer]               `key:"load_balancer"`
	DNS              document.Value[DNSRecord]              `key:"dns"`
	RenamedFrom      document.Value[Identifier]             `key:"renamed_from"`
	Protect          document.Value[bool]                   `key:"protect"`
}

// Instances selects the servers of a service. A server must match every key that is set.
type Instances struct {
	Servers document.Value[[]Instance]         `key:"servers"`
	Pool    document.Value[string]             `key:"pool"`
	Role    document.Value[Role]               `key:"role"`
	Labels  document.Map[LabelValue]           `key:"labels"`
	IP      document.Value[Enum[addressKinds]] `key:"ip"`
}

// Instance is written as a server's name, or as a map with the name and a port of its own.
type Instance struct {
	Name document.Value[string] `key:"name"`
	Port document.Value[Port]   `key:"port"`
}

type instanceFields Instance

// DecodeNode implements document.Decodable.
func (i *Instance) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return i.Name.DecodeNode(node, key, problems)
	}
	decoded := document.Decode(node, key, (*instanceFields)(i), problems)
	if decoded && !i.Name.IsSet() {
		problems.Add(node.At, "this instance names no server; write {name: web-1, port: 8081}")
	}
	return i.Name.Valid
}

// Schema implements document.SchemaProvider.
func (Instance) Schema() document.Schema { return nameOr[instanceFields]() }

// Health is the health check of a service.
type Health struct {
	Type     document.Value[Enum[healthTypes]]  `key:"type"`
	Port     document.Value[Port]               `key:"port"`
	Path     document.Value[RequestPath]        `key:"path"`
	Host     document.Value[DomainName]         `key:"host"`
	Statuses document.Value[[]HTTPStatus]       `key:"statuses"`
	Via      document.Value[Enum[healthRoutes]] `key:"via"`
	Timeout  document.Value[Duration]           `key:"timeout"`
	Wait     document.Value[DurationOrZero]     `key:"wait"`
}

// Balancer is the load_balancer section of a service.
type Balancer struct {
	Provider        document.Value[Enum[balancerProviders]]  `key:"provider"`
	Name            document.Value[string]                   `key:"name"`
	Port            document.Value[Port]                     `key:"port"`
	Protocol        document.Value[Enum[serviceProtocols]]   `key:"protocol"`
	BackendProtocol document.Value[Enum[serviceProtocols]]   `key:"backend_protocol"`
	Algorithm       document.Value[Enum[balancerAlgorithms]] `key:"algorithm"`
	Certificate     document.Value[string]                   `key:"certificate"`

	// These keys are for the provider hetzner.
	Type     document.Value[Keyword]   `key:"type"`
	Location document.Value[Keyword]   `key:"location"`
	Token    document.Value[SecretRef] `key:"token"`

	// These keys are for the provider nginx.
	Servers document.Value[[]document.Value[string]] `key:"servers"`
	Listen  document.Value[ListenAddress]            `key:"listen"`
	Key     document.Value[NginxPath]                `key:"key"`
	Nginx   document.Value[Nginx]                    `key:"nginx"`
}

// Nginx describes an nginx installation whose layout is not Debian's.
type Nginx struct {
	HTTPDir   document.Value[NginxPath] `key:"http_dir"`
	StreamDir document.Value[NginxPath] `key:"stream_dir"`
	MainDir   document.Value[NginxPath] `key:"main_dir"`
	Command   document.Value[Command]   `key:"command"`
	PIDFile   document.Value[NginxPath] `key:"pid_file"`
}

// RequestPath is the path and query of an HTTP request.
type RequestPath string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *RequestPath) UnmarshalText(data []byte) error {
	written := string(data)
	*p = RequestPath(written)

	_, err := url.ParseRequestURI(written)
	isPath := err == nil && strings.HasPrefix(written, "/")
	needsEncoding := strings.ContainsFunc(written, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' })
	if !isPath || needsEncoding || len(written) > 256 {
		return fmt.Errorf(
			"%q is not a valid request path; start it with /, percent-encode spaces and the like, and keep it to 256 bytes",
			data)
	}
	return nil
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
