package desired

import (
	"path"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// Provider is a back end for balancers or for DNS.
type Provider string

// The providers.
const (
	ProviderHetzner Provider = "hetzner"
	ProviderNginx   Provider = "nginx"
	ProviderRFC2136 Provider = "rfc2136"
)

// Protocol is what a listener or a backend speaks.
type Protocol string

// The protocols. HTTPS passes through a balancer unopened.
const (
	TCP             Protocol = "tcp"
	UDP             Protocol = "udp"
	HTTP            Protocol = "http"
	HTTPS           Protocol = "https"
	TerminatedHTTPS Protocol = "terminated_https"
)

// HealthType is where an instance's health comes from.
type HealthType string

// The sources of health.
const (
	HealthTCP       HealthType = "tcp"
	HealthHTTP      HealthType = "http"
	HealthHTTPS     HealthType = "https"
	HealthHeartbeat HealthType = "heartbeat"
	HealthNone      HealthType = "none"
)

// RecordMode says what a name points at.
type RecordMode string

// The modes of a record.
const (
	RecordToBalancer  RecordMode = "load_balancer"
	RecordDirect      RecordMode = "direct"
	RecordDirectMulti RecordMode = "direct_multi"
)

// Services are sorted by name.
type Services []Service

// Service is something that some servers offer, and how it is published.
type Service struct {
	Name        string `json:"name"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	// Protect refuses the removal of the service, and the deletion of its balancer.
	Protect bool `json:"protect,omitempty"`
	// Instances are sorted by server.
	Instances []Instance `json:"instances,omitempty"`
	Health    Health     `json:"health"`
	// HeartbeatTimeout is zero if health never gets too old.
	HeartbeatTimeout text.Duration `json:"heartbeat_timeout"`
	DrainDelay       text.Duration `json:"drain"`
	PublishAddresses []string      `json:"publish_addresses,omitempty"`
	Balancer         *Balancer     `json:"load_balancer,omitempty"`
	// NginxServers are the servers that run an nginx balancer, sorted.
	NginxServers []string   `json:"edges,omitempty"`
	Record       *DNSRecord `json:"dns,omitempty"`
}

// Instance is a service on one server.
type Instance struct {
	Server string `json:"server"`
	Port   int    `json:"port"`
	// Private is true if balancers and probes use the server's private address.
	Private bool `json:"private,omitempty"`
}

// Health is how to tell whether an instance works.
type Health struct {
	Type HealthType `json:"type"`
	// Port is zero for the instance's own.
	Port int    `json:"port,omitempty"`
	Path string `json:"path,omitempty"`
	Host string `json:"host,omitempty"`
	// Statuses is empty for any from 200 to 399.
	Statuses []int `json:"statuses,omitempty"`
	// Via is direct or ssh, or empty to go by the address.
	Via     string        `json:"via,omitempty"`
	Timeout text.Duration `json:"timeout"`
	// Wait is how long an instance may take to come back after a change.
	Wait text.Duration `json:"wait"`
}

// Balancer is a load balancer with one listener.
type Balancer struct {
	Provider        Provider `json:"provider"`
	Name            string   `json:"name"`
	Port            int      `json:"port"`
	Protocol        Protocol `json:"protocol"`
	BackendProtocol Protocol `json:"backend_protocol"`
	Algorithm       string   `json:"algorithm"`
	// Certificate is a name or an ID at Hetzner, and a path for nginx.
	Certificate string          `json:"certificate,omitempty"`
	Hetzner     HetznerBalancer `json:"hetzner,omitzero"`
	Nginx       Nginx           `json:"nginx,omitzero"`
}

// HetznerBalancer is what to order.
type HetznerBalancer struct {
	Type     string `json:"type"`
	Location string `json:"location,omitempty"`
	// LocationPinned is true if the spec names the location, which is otherwise just where the instances are.
	LocationPinned bool `json:"pinned,omitempty"`
	BackendPort    int  `json:"backend_port"`
	Private        bool `json:"private,omitempty"`
	// Token names a secret among the credentials. Empty means the cluster's own token.
	Token string `json:"token,omitempty"`
}

// Nginx is how nginx is set up on a server.
type Nginx struct {
	// Listen is an IP address, public or private, or empty for all addresses.
	Listen string `json:"listen,omitempty"`
	Key    string `json:"key,omitempty"`
	// The folders are those that nginx includes in its http block, in its stream block, and outside any.
	HTTPDir   string   `json:"http_dir"`
	StreamDir string   `json:"stream_dir"`
	MainDir   string   `json:"main_dir"`
	Command   []string `json:"command"`
	PIDFile   string   `json:"pid_file"`
}

// IsStream reports whether the balancer passes bytes on without reading them as HTTP.
func (b Balancer) IsStream() bool {
	return b.Protocol != HTTP && (b.Protocol != TerminatedHTTPS || b.BackendProtocol == TCP)
}

// NginxConfigPath is where an nginx balancer's configuration is.
func (b Balancer) NginxConfigPath() string {
	if b.IsStream() {
		return path.Join(b.Nginx.StreamDir, "slipway-"+b.Name+".conf")
	}
	return path.Join(b.Nginx.HTTPDir, "slipway-"+b.Name+".conf")
}

// SharesPort reports whether two balancers would want the same socket on one server.
func (b Balancer) SharesPort(other Balancer) bool {
	mine, theirs := b.Nginx.Listen, other.Nginx.Listen
	return b.Port == other.Port && (b.Protocol == UDP) == (other.Protocol == UDP) && (mine == theirs || mine == "" || theirs == "")
}

// DNSRecord is a name in a zone.
type DNSRecord struct {
	Zone DNSZone `json:"zone"`
	// Name is in lower case and relative to the zone, or @.
	Name string     `json:"name"`
	TTL  int        `json:"ttl"`
	Mode RecordMode `json:"mode"`
	// Types holds A, AAAA or both.
	Types     []string `json:"types"`
	KeepEmpty bool     `json:"keep_empty,omitempty"`
	// Private is true to publish the instances' private addresses.
	Private bool `json:"private,omitempty"`
}

// FullName is the name with its zone, and no dot at the end.
func (r DNSRecord) FullName() string {
	if r.Name == "@" {
		return r.Zone.Name
	}
	return r.Name + "." + r.Zone.Name
}

// DNSZone is a DNS zone, and how to write to it.
type DNSZone struct {
	Name     string   `json:"name"`
	Provider Provider `json:"provider"`
	// Secret names the token or the TSIG secret among the credentials. Empty means the cluster's own token.
	Secret    string `json:"secret,omitempty"`
	Server    string `json:"server,omitempty"`
	KeyName   string `json:"key_name,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
}

// Servers returns the instances' servers and the edges.
func (s Service) Servers() []string {
	names := slices.Clone(s.NginxServers)
	for _, instance := range s.Instances {
		names = append(names, instance.Server)
	}
	return names
}

// NeedHetznerToken reports whether anything is published with the cluster's own Hetzner token.
func (services Services) NeedHetznerToken() bool {
	return slices.ContainsFunc(services, func(s Service) bool {
		return s.Balancer != nil && s.Balancer.Provider == ProviderHetzner && s.Balancer.Hetzner.Token == "" ||
			s.Record != nil && s.Record.Zone.Provider == ProviderHetzner && s.Record.Zone.Secret == ""
	})
}

// ProtectedNames returns the names of the services that have protect set.
func (services Services) ProtectedNames() (names []string) {
	for _, service := range services {
		if service.Protect {
			names = append(names, service.Name)
		}
	}
	return names
}

// Find returns the service that has this name, or is renamed from it. It returns nil if there is none.
func (services Services) Find(name string) *Service {
	for i, service := range services {
		if service.Name == name || service.RenamedFrom == name {
			return &services[i]
		}
	}
	return nil
}
