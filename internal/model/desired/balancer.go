package desired

import (
	"cmp"
	"path"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/slipway/slipway/internal/base/text"
)

// The balancing algorithms.
const (
	RoundRobin       = "round_robin"
	LeastConnections = "least_connections"
)

// DefaultBalancerType is the smallest of Hetzner's load balancers.
const DefaultBalancerType = "lb11"

// The well-known ports of a website. The redirect to HTTPS listens on HTTPPort.
const (
	HTTPPort  = 80
	HTTPSPort = 443
)

// Balancer is a load balancer. A setting that is nil or empty is one that the spec does not mention.
type Balancer struct {
	Provider Provider `json:"provider"`
	Name     string   `json:"name"`
	// Port, Protocol and BackendProtocol are those of the main listener, which is the first that leads to the instances'
	// own port, or else the first of all.
	Port            int      `json:"port"`
	Protocol        Protocol `json:"protocol"`
	BackendProtocol Protocol `json:"backend_protocol"`
	// Listeners is empty if the three fields above say all that there is. Read it through AllListeners.
	Listeners []Listener `json:"listeners,omitempty"`
	Algorithm string     `json:"algorithm"`
	// Certificate is a name or an ID at Hetzner, and a path for nginx. Only Hetzner takes MoreCertificates.
	Certificate      string   `json:"certificate,omitempty"`
	MoreCertificates []string `json:"more_certificates,omitempty"`
	// ManagedDomains are the names in the certificate that Hetzner is to issue and renew, sorted.
	ManagedDomains []string        `json:"managed_certificate,omitempty"`
	RedirectHTTP   *bool           `json:"redirect_http,omitempty"`
	StickySessions *bool           `json:"sticky_sessions,omitempty"`
	Hetzner        HetznerBalancer `json:"hetzner,omitzero"`
	Nginx          Nginx           `json:"nginx,omitzero"`
}

// Listener is a port on which a load balancer accepts clients.
type Listener struct {
	Port            int      `json:"port"`
	Protocol        Protocol `json:"protocol"`
	BackendProtocol Protocol `json:"backend_protocol"`
	// BackendPort is zero for the instances' own port.
	BackendPort   int   `json:"backend_port,omitempty"`
	ProxyProtocol *bool `json:"proxy_protocol,omitempty"`
}

// HetznerBalancer holds the settings that only a Hetzner load balancer has.
type HetznerBalancer struct {
	Type     string `json:"type"`
	Location string `json:"location,omitempty"`
	// LocationPinned is true if the spec names the location. Otherwise it is that of the first instance.
	LocationPinned bool `json:"pinned,omitempty"`
	// BackendPort is the instances' own port.
	BackendPort int `json:"backend_port"`
	// Private is true if the targets are reached over the cluster's network.
	Private bool `json:"private,omitempty"`
	// Token names a secret in the run's credentials. If it is empty, the cluster's own token is used.
	Token string `json:"token,omitempty"`
	// Public says whether the load balancer has a public interface.
	Public *bool `json:"public,omitempty"`
	// CookieName and CookieLifetime are for sticky sessions.
	CookieName     string        `json:"cookie_name,omitempty"`
	CookieLifetime text.Duration `json:"cookie_lifetime,omitempty"`
	// These three are true if the spec writes out the default of the type, the algorithm or the health check's timeout.
	// Any other value shows by itself that the spec has written it. They are not part of SpecDigest.
	TypePinned      bool `json:"type_pinned,omitempty"`
	AlgorithmPinned bool `json:"algorithm_pinned,omitempty"`
	TimeoutPinned   bool `json:"timeout_pinned,omitempty"`
}

// Nginx describes the nginx installation that a balancer is added to.
type Nginx struct {
	// Listen is an IP address, the word "public" or "private", or empty for all addresses.
	Listen string `json:"listen,omitempty"`
	Key    string `json:"key,omitempty"`
	// nginx includes these three folders in its http block, in its stream block and at the top level.
	HTTPDir   string   `json:"http_dir"`
	StreamDir string   `json:"stream_dir"`
	MainDir   string   `json:"main_dir"`
	Command   []string `json:"command"`
	PIDFile   string   `json:"pid_file"`
}

// IsStream reports whether the listener passes bytes on without reading them as HTTP.
func (l Listener) IsStream() bool {
	if l.Protocol == TerminatedHTTPS {
		return l.BackendProtocol == TCP
	}
	return l.Protocol != HTTP
}

// SendsProxyHeader reports whether the spec turns the PROXY protocol on.
func (l Listener) SendsProxyHeader() bool { return ptr.Deref(l.ProxyProtocol, false) }

// SharesPort reports whether two listeners would need the same socket on one address.
func (l Listener) SharesPort(other Listener) bool {
	return l.Port == other.Port && (l.Protocol == UDP) == (other.Protocol == UDP)
}

// AllListeners returns the listeners in the order of the spec. A load balancer that is known only by its name has none.
func (b Balancer) AllListeners() []Listener {
	if len(b.Listeners) > 0 || b.Port == 0 {
		return b.Listeners
	}
	return []Listener{{Port: b.Port, Protocol: b.Protocol, BackendProtocol: b.BackendProtocol}}
}

// Sockets returns the listeners and, if there is a redirect to HTTPS, one more for that.
func (b Balancer) Sockets() []Listener {
	if !b.Redirects() {
		return b.AllListeners()
	}
	return append(slices.Clone(b.AllListeners()), Listener{Port: HTTPPort, Protocol: HTTP, BackendProtocol: HTTP})
}

// Ports returns the distinct ports on which the load balancer answers, sorted.
func (b Balancer) Ports() []int {
	var ports []int
	for _, listener := range b.Sockets() {
		ports = append(ports, listener.Port)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// SetsType reports whether the spec mentions the type of a Hetzner load balancer.
func (b Balancer) SetsType() bool {
	return b.Hetzner.TypePinned || b.Hetzner.Type != DefaultBalancerType
}

// SetsAlgorithm reports whether the spec mentions the algorithm of a Hetzner load balancer.
func (b Balancer) SetsAlgorithm() bool { return b.Hetzner.AlgorithmPinned || b.Algorithm != RoundRobin }

// Unpinned returns the load balancer as it would be if the spec wrote out none of its defaults.
func (b Balancer) Unpinned() Balancer {
	b.Hetzner.TypePinned = false
	b.Hetzner.AlgorithmPinned = false
	b.Hetzner.TimeoutPinned = false
	return b
}

// Redirects reports whether the spec turns the redirect to HTTPS on.
func (b Balancer) Redirects() bool { return ptr.Deref(b.RedirectHTTP, false) }

// IsSticky reports whether the spec turns sticky sessions on.
func (b Balancer) IsSticky() bool { return ptr.Deref(b.StickySessions, false) }

// IsPrivateOnly reports whether the spec turns the public interface off.
func (b Balancer) IsPrivateOnly() bool { return !ptr.Deref(b.Hetzner.Public, true) }

// RedirectPort returns the port to which the redirect to HTTPS sends clients, or zero if no listener suits it.
func (b Balancer) RedirectPort() int {
	port := 0
	for _, listener := range b.AllListeners() {
		switch {
		case listener.Port == HTTPSPort && listener.Protocol != HTTP && listener.Protocol != UDP:
			return HTTPSPort
		case listener.Protocol == HTTPS || listener.Protocol == TerminatedHTTPS:
			port = cmp.Or(port, listener.Port)
		}
	}
	return port
}

// Certificates returns the certificates that the spec names.
func (b Balancer) Certificates() []string {
	if b.Certificate == "" {
		return nil
	}
	return append([]string{b.Certificate}, b.MoreCertificates...)
}

// NginxPath returns the path of the file for an nginx balancer's stream listeners, or of that for its HTTP listeners.
func (b Balancer) NginxPath(stream bool) string {
	if stream {
		return path.Join(b.Nginx.StreamDir, "slipway-"+b.Name+".conf")
	}
	return path.Join(b.Nginx.HTTPDir, "slipway-"+b.Name+".conf")
}

// NginxPaths returns the paths of the one or two files that an nginx balancer needs, sorted.
func (b Balancer) NginxPaths() []string {
	var paths []string
	for _, listener := range b.Sockets() {
		paths = append(paths, b.NginxPath(listener.IsStream()))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// SharedPort returns a port for which two balancers would need the same socket if they ran on one server, or zero.
func (b Balancer) SharedPort(other Balancer) int {
	eitherListensOnAll := b.Nginx.Listen == "" || other.Nginx.Listen == ""
	if !eitherListensOnAll && b.Nginx.Listen != other.Nginx.Listen {
		return 0
	}
	for _, listener := range b.Sockets() {
		if slices.ContainsFunc(other.Sockets(), listener.SharesPort) {
			return listener.Port
		}
	}
	return 0
}

// SendsProxyHeaderTo reports whether a listener sends the PROXY header to a port of an instance.
func (b Balancer) SendsProxyHeaderTo(port, instancePort int) bool {
	return slices.ContainsFunc(b.Listeners, func(listener Listener) bool {
		return listener.SendsProxyHeader() && cmp.Or(listener.BackendPort, instancePort) == port
	})
}

// ExpectsProxyHeader reports whether the service has a load balancer that sends the PROXY header to this port.
func (s Service) ExpectsProxyHeader(instance Instance, port int) bool {
	return s.Balancer != nil && s.Balancer.SendsProxyHeaderTo(port, instance.Port)
}

// BackendPorts returns the TCP ports to which the load balancer sends clients, sorted. As in a Listener, zero stands
// for the instances' own port.
func (s Service) BackendPorts() []int {
	if s.Balancer == nil {
		return nil
	}
	var ports []int
	for _, listener := range s.Balancer.AllListeners() {
		if listener.Protocol != UDP {
			ports = append(ports, listener.BackendPort)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
