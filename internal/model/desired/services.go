package desired

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

// Provider is a back end for load balancers or for DNS.
type Provider string

// The providers.
const (
	ProviderHetzner Provider = "hetzner"
	ProviderNginx   Provider = "nginx"
	ProviderRFC2136 Provider = "rfc2136"
)

// Protocol is the protocol of a balancer's listener or of its backends.
type Protocol string

// The protocols. A balancer passes HTTPS through without decrypting it, and decrypts TerminatedHTTPS.
const (
	TCP             Protocol = "tcp"
	UDP             Protocol = "udp"
	HTTP            Protocol = "http"
	HTTPS           Protocol = "https"
	TerminatedHTTPS Protocol = "terminated_https"
)

// HealthType says how the health of an instance is determined.
type HealthType string

// The kinds of health check.
const (
	HealthTCP       HealthType = "tcp"
	HealthHTTP      HealthType = "http"
	HealthHTTPS     HealthType = "https"
	HealthHeartbeat HealthType = "heartbeat"
	HealthNone      HealthType = "none"
)

// RecordMode says what a DNS name points at.
type RecordMode string

// The modes of a record.
const (
	RecordToBalancer  RecordMode = "load_balancer"
	RecordDirect      RecordMode = "direct"
	RecordDirectMulti RecordMode = "direct_multi"
)

// Services is a list of services, sorted by name.
type Services []Service

// Service is a port on some servers, and the load balancer and DNS record that publish it.
type Service struct {
	Name        string `json:"name"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	// Protect refuses the removal of the service, and the deletion of its balancer.
	Protect bool `json:"protect,omitempty"`
	// Instances are sorted by server.
	Instances []Instance `json:"instances,omitempty"`
	Health    Health     `json:"health"`
	// HeartbeatTimeout is how long an instance's last health report stays valid. Zero means for ever.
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

// DefaultProbeTimeout is the default of health.timeout.
const DefaultProbeTimeout = 5 * time.Second

// Health describes the health check of an instance.
type Health struct {
	Type HealthType `json:"type"`
	// Port is zero to use the instance's port.
	Port int    `json:"port,omitempty"`
	Path string `json:"path,omitempty"`
	Host string `json:"host,omitempty"`
	// Statuses is empty to accept any status from 200 to 399.
	Statuses []int `json:"statuses,omitempty"`
	// Via is "direct" or "ssh". If it is empty, the route depends on the address.
	Via     string        `json:"via,omitempty"`
	Timeout text.Duration `json:"timeout"`
	// Wait is how long an instance may take to become healthy again after a change.
	Wait text.Duration `json:"wait"`
}

// Connects reports whether the check is a probe that connects to the instance.
func (h Health) Connects() bool { return h.Type != HealthNone && h.Type != HealthHeartbeat }

// DNSRecord is a name in a zone.
type DNSRecord struct {
	Zone DNSZone `json:"zone"`
	// Name is in lower case and relative to the zone. It is @ for the zone itself.
	Name string     `json:"name"`
	TTL  int        `json:"ttl"`
	Mode RecordMode `json:"mode"`
	// Types holds A, AAAA or both.
	Types     []string `json:"types"`
	KeepEmpty bool     `json:"keep_empty,omitempty"`
	// Private is true to publish the instances' private addresses.
	Private bool `json:"private,omitempty"`
}

// FullName returns the name with its zone, without a final dot.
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
	// Secret names the token or the TSIG secret in the run's credentials. If it is empty, the cluster's token is used.
	Secret    string `json:"secret,omitempty"`
	Server    string `json:"server,omitempty"`
	KeyName   string `json:"key_name,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
}

// Servers returns the names of the nginx servers, followed by those of the instances' servers.
func (s Service) Servers() []string {
	names := slices.Clone(s.NginxServers)
	for _, instance := range s.Instances {
		names = append(names, instance.Server)
	}
	return names
}

// NeedHetznerToken reports whether anything is published with the cluster's own Hetzner token.
func (services Services) NeedHetznerToken() bool {
	return slices.ContainsFunc(services, Service.needsHetznerToken)
}

func (s Service) needsHetznerToken() bool {
	forBalancer := s.Balancer != nil && s.Balancer.Provider == ProviderHetzner && s.Balancer.Hetzner.Token == ""
	forRecord := s.Record != nil && s.Record.Zone.Provider == ProviderHetzner && s.Record.Zone.Secret == ""
	return forBalancer || forRecord
}

// ProtectedNames returns the names of the services that have protect set.
func (services Services) ProtectedNames() []string {
	var names []string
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
