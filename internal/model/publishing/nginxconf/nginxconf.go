// Package nginxconf writes the configuration of one nginx balancer, and reads back what it has written.
package nginxconf

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// File is one balancer on one server. The spec's loader has kept from its paths all that nginx would read inside quotes.
type File struct {
	Owner    ownership.Owner
	Balancer desired.Balancer
	// Listen is an IP address, or empty for all of IPv4.
	Listen   string
	Backends []publish.Backend
}

// noBackend is there because nginx takes no empty upstream.
const noBackend = "\tserver 127.0.0.1:1 down;\n"

// String returns the file's content.
func (f File) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\n# Slipway undoes any edit to this file.\n\nupstream %s {\n\tzone %[2]s 2m;\n", publish.FormatOwnerLabels(f.Owner), f.upstream())
	if f.Balancer.Algorithm == "least_connections" {
		out.WriteString("\tleast_conn;\n")
	}
	for _, backend := range slices.SortedFunc(slices.Values(f.Backends), func(a, b publish.Backend) int { return cmp.Compare(a.Target, b.Target) }) {
		state := ""
		if backend.Disabled {
			state = " down"
		}
		fmt.Fprintf(&out, "\tserver %s%s; # %s\n", backend.Target, state, backend.Server)
	}
	if len(f.Backends) == 0 {
		out.WriteString(noBackend)
	}
	return out.String() + "}\n\n" + f.Listener().Detail
}

func (f File) upstream() string { return "slipway-" + f.Balancer.Name }

// Listener has the whole server block for its detail.
func (f File) Listener() publish.Listener {
	b := f.Balancer
	listen := strconv.Itoa(b.Port)
	ip, err := netip.ParseAddr(f.Listen)
	if err == nil {
		listen = netip.AddrPortFrom(ip, uint16(b.Port)).String()
	}
	if f.Listen == "::" {
		listen += " ipv6only=off"
	}
	var lines []string
	if b.Protocol == desired.TerminatedHTTPS {
		listen += " ssl"
		lines = []string{
			`ssl_certificate "` + b.Certificate + `";`, `ssl_certificate_key "` + cmp.Or(b.Nginx.Key, b.Certificate) + `";`, "ssl_protocols TLSv1.2 TLSv1.3;",
		}
	}
	switch {
	case b.Protocol == desired.UDP:
		// Without reuseport, one client's datagrams are spread over the workers, and so over the backends.
		listen += " udp reuseport"
		lines = append(lines, "proxy_timeout 30s;", "proxy_pass "+f.upstream()+";")
	case b.IsStream():
		lines = append(lines, "proxy_connect_timeout 5s;", "proxy_timeout 1h;", "proxy_pass "+f.upstream()+";")
	default:
		listen += " default_server"
		lines = append(lines, f.location()...)
	}
	block := fmt.Sprintf("server { # %s\n\tlisten %s;\n\t%s\n}\n", b.Protocol, listen, strings.Join(lines, "\n\t"))
	return publish.Listener{Port: b.Port, Protocol: string(b.Protocol), Detail: block}
}

// location passes requests on as they come, so that their size is the backend's business.
func (f File) location() []string {
	return []string{
		"client_max_body_size 0;",
		"location / {",
		"\tproxy_pass " + string(f.Balancer.BackendProtocol) + "://" + f.upstream() + ";",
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

// Read returns the ownership labels of a file, and what it holds as far as that can be told.
func Read(content string) (map[string]string, publish.BalancerConfig) {
	first, _, _ := strings.Cut(content, "\n")
	labels := publish.ParseOwnerLabels(first)
	found := publish.BalancerConfig{Settings: publish.BalancerSettings{Algorithm: "round_robin", Epoch: publish.Epoch(labels)}}
	if strings.Contains(content, "\tleast_conn;") {
		found.Settings.Algorithm = "least_connections"
	}
	backend := regexp.MustCompile(`(?m)^\s*server\s+([^\s;]+)([^;\n]*);(?: # ([\w.-]+))?`)
	for _, line := range backend.FindAllStringSubmatch(strings.Replace(content, noBackend, "", 1), -1) {
		_, err := netip.ParseAddrPort(line[1])
		if err == nil {
			found.Backends = append(found.Backends, publish.Backend{Target: line[1], Server: line[3], Disabled: slices.Contains(strings.Fields(line[2]), "down")})
		}
	}
	block := regexp.MustCompile(`(?s)server \{ # (\w+)\n\s*listen (?:\S*:)?(\d+).*`).FindStringSubmatch(content)
	if block != nil {
		port, _ := strconv.Atoi(block[2]) // One too large is no listener's.
		found.Listeners = []publish.Listener{{Port: port, Protocol: block[1], Detail: block[0]}}
	}
	return labels, found
}
