// Package nginxconf renders the configuration file of one nginx load balancer, and parses such a file back.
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

// The balancing algorithms, as the spec names them.
const (
	roundRobin       = "round_robin"
	leastConnections = "least_connections"
)

// placeholderBackend fills the upstream of a load balancer with no backends, since nginx rejects an empty one.
const placeholderBackend = "\tserver 127.0.0.1:1 down;\n"

// File is the configuration of one load balancer on one server.
//
// Paths are written between quotes without escaping. The spec's loader rejects every character that nginx would
// interpret there.
type File struct {
	Owner    ownership.Owner
	Balancer desired.Balancer
	// Listen is an IP address, "::" for all addresses, or empty for all IPv4 addresses.
	Listen   string
	Backends []publish.Backend
}

// String returns the content of the file.
func (f File) String() string {
	header := "# " + publish.FormatOwnerLabels(f.Owner) + "\n# Slipway undoes any edit to this file.\n"
	return header + "\n" + f.upstreamBlock() + "\n" + f.serverBlock()
}

// Listener returns the file's listener. Its detail is the whole server block.
func (f File) Listener() publish.Listener {
	return publish.Listener{
		Port:     f.Balancer.Port,
		Protocol: string(f.Balancer.Protocol),
		Detail:   f.serverBlock(),
	}
}

func (f File) upstreamName() string { return "slipway-" + f.Balancer.Name }

func (f File) upstreamBlock() string {
	var block strings.Builder
	fmt.Fprintf(&block, "upstream %s {\n", f.upstreamName())
	fmt.Fprintf(&block, "\tzone %s 2m;\n", f.upstreamName())
	if f.Balancer.Algorithm == leastConnections {
		block.WriteString("\tleast_conn;\n")
	}

	byTarget := func(a, b publish.Backend) int { return cmp.Compare(a.Target, b.Target) }
	for _, backend := range slices.SortedFunc(slices.Values(f.Backends), byTarget) {
		flags := ""
		if backend.Disabled {
			flags = " down"
		}
		fmt.Fprintf(&block, "\tserver %s%s; # %s\n", backend.Target, flags, backend.Server)
	}
	if len(f.Backends) == 0 {
		block.WriteString(placeholderBackend)
	}

	block.WriteString("}\n")
	return block.String()
}

func (f File) serverBlock() string {
	directives := slices.Concat([]string{f.listenDirective()}, f.tlsDirectives(), f.proxyDirectives())
	return fmt.Sprintf("server { # %s\n\t%s\n}\n", f.Balancer.Protocol, strings.Join(directives, "\n\t"))
}

func (f File) listenDirective() string {
	listen := strconv.Itoa(f.Balancer.Port)
	ip, err := netip.ParseAddr(f.Listen)
	if err == nil {
		listen = netip.AddrPortFrom(ip, uint16(f.Balancer.Port)).String()
	}

	if f.Listen == allAddresses {
		listen += " ipv6only=off"
	}
	if f.Balancer.Protocol == desired.TerminatedHTTPS {
		listen += " ssl"
	}
	if f.Balancer.Protocol == desired.UDP {
		// Without reuseport, one client's datagrams are spread over nginx's workers, and so over the backends.
		listen += " udp reuseport"
	}
	if !f.Balancer.IsStream() {
		listen += " default_server"
	}
	return "listen " + listen + ";"
}

func (f File) tlsDirectives() []string {
	if f.Balancer.Protocol != desired.TerminatedHTTPS {
		return nil
	}

	keyPath := cmp.Or(f.Balancer.Nginx.Key, f.Balancer.Certificate)
	return []string{
		`ssl_certificate "` + f.Balancer.Certificate + `";`,
		`ssl_certificate_key "` + keyPath + `";`,
		"ssl_protocols TLSv1.2 TLSv1.3;",
	}
}

func (f File) proxyDirectives() []string {
	proxyPass := "proxy_pass " + f.upstreamName() + ";"
	switch {
	case f.Balancer.Protocol == desired.UDP:
		return []string{"proxy_timeout 30s;", proxyPass}
	case f.Balancer.IsStream():
		return []string{"proxy_connect_timeout 5s;", "proxy_timeout 1h;", proxyPass}
	default:
		return f.httpDirectives()
	}
}

// httpDirectives pass requests on unbuffered and with no size limit, which leaves such limits to the backend.
func (f File) httpDirectives() []string {
	return []string{
		"client_max_body_size 0;",
		"location / {",
		"\tproxy_pass " + string(f.Balancer.BackendProtocol) + "://" + f.upstreamName() + ";",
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
