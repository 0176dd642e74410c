// Package nginxconf renders the configuration files of one nginx load balancer, and parses such a file back.
// Start with [File], and then [Goal], which turns a request into one.
//
// A file on a server is compared with a fresh rendering, byte for byte. Any change to the output therefore makes every
// existing load balancer look edited, and has it rewritten and reloaded.
package nginxconf

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// placeholderBackend fills the upstream of a load balancer with no backends, since nginx rejects an empty one.
const placeholderBackend = "\tserver 127.0.0.1:1 down;\n"

// File is the configuration of a load balancer's stream listeners, or of its HTTP listeners, on one server. nginx reads
// the two kinds in different blocks.
//
// Paths are written between quotes without escaping. The spec's loader rejects every character that nginx would
// interpret there.
type File struct {
	Owner    ownership.Owner
	Balancer desired.Balancer
	Stream   bool
	// Listen is an IP address, "::" for all addresses, or empty for all IPv4 addresses.
	Listen   string
	Backends []publish.Backend
}

// Path returns where the file belongs.
func (f File) Path() string { return f.Balancer.NginxPath(f.Stream) }

// String returns the content of the file. Its first upstream always has the instances' own ports, even if no listener
// leads there, since that is where Read finds the backends.
func (f File) String() string {
	blocks := []string{"# " + publish.FormatOwnerLabels(f.Owner) + "\n# Slipway undoes any edit to this file.\n"}

	backendPorts := []int{0}
	for _, listener := range f.sockets() {
		if !slices.Contains(backendPorts, listener.BackendPort) {
			backendPorts = append(backendPorts, listener.BackendPort)
		}
	}
	for _, port := range backendPorts {
		blocks = append(blocks, f.upstreamBlock(port))
	}
	for _, listener := range f.sockets() {
		blocks = append(blocks, f.serverBlock(listener))
	}
	return strings.Join(blocks, "\n")
}

// Listeners returns the file's listeners. The detail of each is its whole server block.
func (f File) Listeners() []publish.Listener {
	var listeners []publish.Listener
	for _, listener := range f.sockets() {
		listeners = append(listeners, publish.Listener{
			Port:     listener.Port,
			Protocol: string(listener.Protocol),
			Detail:   f.serverBlock(listener),
		})
	}
	return listeners
}

func (f File) sockets() []desired.Listener {
	isInOtherFile := func(listener desired.Listener) bool { return listener.IsStream() != f.Stream }
	return slices.DeleteFunc(slices.Clone(f.Balancer.Sockets()), isInOtherFile)
}

// upstreamName also names the upstream's zone, and the names of zones are shared by all of nginx. No load balancer's
// own name has an underscore.
func (f File) upstreamName(backendPort int) string {
	name := "slipway-" + f.Balancer.Name
	if f.Stream && len(f.Balancer.NginxPaths()) > 1 {
		name += "_stream"
	}
	if backendPort != 0 {
		name += "_" + strconv.Itoa(backendPort)
	}
	return name
}

// upstreamBlock takes zero for the instances' own ports.
func (f File) upstreamBlock(backendPort int) string {
	var block strings.Builder
	fmt.Fprintf(&block, "upstream %s {\n", f.upstreamName(backendPort))
	fmt.Fprintf(&block, "\tzone %s 2m;\n", f.upstreamName(backendPort))
	if f.Balancer.Algorithm == desired.LeastConnections {
		block.WriteString("\tleast_conn;\n")
	}
	if f.Balancer.IsSticky() {
		// A consistent hash moves only the clients of a backend that comes or goes.
		block.WriteString("\thash $remote_addr consistent;\n")
	}

	byTarget := func(a, b publish.Backend) int { return cmp.Compare(a.Target, b.Target) }
	for _, backend := range slices.SortedFunc(slices.Values(f.Backends), byTarget) {
		flags := ""
		if backend.Disabled {
			flags = " down"
		}
		fmt.Fprintf(&block, "\tserver %s%s; # %s\n", withPort(backend.Target, backendPort), flags, backend.Server)
	}
	if len(f.Backends) == 0 {
		block.WriteString(placeholderBackend)
	}

	block.WriteString("}\n")
	return block.String()
}

func withPort(target string, port int) string {
	if port == 0 {
		return target
	}
	return target[:strings.LastIndex(target, ":")+1] + strconv.Itoa(port)
}

func (f File) serverBlock(listener desired.Listener) string {
	directives := slices.Concat([]string{f.listenDirective(listener)}, f.tlsDirectives(listener), f.directives(listener))
	return fmt.Sprintf("server { # %s\n\t%s\n}\n", listener.Protocol, strings.Join(directives, "\n\t"))
}

func (f File) listenDirective(listener desired.Listener) string {
	listen := strconv.Itoa(listener.Port)
	ip, err := netip.ParseAddr(f.Listen)
	if err == nil {
		listen = netip.AddrPortFrom(ip, uint16(listener.Port)).String()
	}

	if f.Listen == allAddresses {
		listen += " ipv6only=off"
	}
	if listener.Protocol == desired.TerminatedHTTPS {
		listen += " ssl"
	}
	if listener.Protocol == desired.UDP {
		// Without reuseport, one client's datagrams are spread over nginx's workers, and so over the backends.
		listen += " udp reuseport"
	}
	if !f.Stream {
		listen += " default_server"
	}
	return "listen " + listen + ";"
}

func (f File) tlsDirectives(listener desired.Listener) []string {
	if listener.Protocol != desired.TerminatedHTTPS {
		return nil
	}

	keyPath := cmp.Or(f.Balancer.Nginx.Key, f.Balancer.Certificate)
	return []string{
		`ssl_certificate "` + f.Balancer.Certificate + `";`,
		`ssl_certificate_key "` + keyPath + `";`,
		"ssl_protocols TLSv1.2 TLSv1.3;",
	}
}

// directives say what becomes of the listener's clients.
func (f File) directives(listener desired.Listener) []string {
	proxyPass := "proxy_pass " + f.upstreamName(listener.BackendPort) + ";"
	stream := []string{"proxy_connect_timeout 5s;", "proxy_timeout 1h;", proxyPass}
	switch {
	case listener.Protocol == desired.UDP:
		return []string{"proxy_timeout 30s;", proxyPass}
	case f.Stream && listener.SendsProxyHeader():
		return append(stream, "proxy_protocol on;")
	case f.Stream:
		return stream
	case f.Balancer.Redirects() && listener.Port == desired.HTTPPort:
		return []string{f.redirectDirective()}
	default:
		return f.httpDirectives(listener)
	}
}

func (f File) redirectDirective() string {
	host := "$host"
	port := f.Balancer.RedirectPort()
	if port != desired.HTTPSPort {
		host += ":" + strconv.Itoa(port)
	}
	return "return 301 https://" + host + "$request_uri;"
}

// httpDirectives pass requests on unbuffered and with no size limit, which leaves such limits to the backend.
func (f File) httpDirectives(listener desired.Listener) []string {
	return []string{
		"client_max_body_size 0;",
		"location / {",
		"\tproxy_pass " + string(listener.BackendProtocol) + "://" + f.upstreamName(listener.BackendPort) + ";",
		"\tproxy_http_version 1.1;",
		"\tproxy_connect_timeout 5s;",
		"\tproxy_request_buffering off;",
		"\tproxy_max_temp_file_size 0;",
		"\tproxy_set_header Host $http_host;",
		"\tproxy_set_header Upgrade $http_upgrade;",
		"\tproxy_set_header Connection $http_connection;",
		"\tproxy_set_header X-Forwarded-For $remote_addr;",
		"\tproxy_set_header X-Forwarded-Proto $scheme;",
		"}",
	}
}
