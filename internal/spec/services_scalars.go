package spec

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/slipway/slipway/internal/base/document"
)

// domainName is in lower case, with no dot at the end.
type domainName string

func (n *domainName) UnmarshalText(data []byte) error {
	name := strings.TrimSuffix(strings.ToLower(string(data)), ".")
	*n = domainName(name)
	if !isHostname(name, lowerAndDigits+"_", "-") {
		return fmt.Errorf("%q is not a domain name; write one like example.com, and an international one in its xn-- form", data)
	}
	return nil
}

// nameServer is HOST:PORT. The port may be left out.
type nameServer string

func (s *nameServer) UnmarshalText(data []byte) error {
	host, number, err := net.SplitHostPort(string(data))
	if err != nil {
		host, number = string(data), "53"
	}
	var parsed address
	if parsed.UnmarshalText([]byte(host)) != nil || new(port).UnmarshalText([]byte(number)) != nil {
		return fmt.Errorf("%q is not a name server's address; write it like 192.0.2.53 or ns1.example.com:5353", data)
	}
	*s = nameServer(net.JoinHostPort(string(parsed), number))
	return nil
}

type durationOrZero duration

func (d *durationOrZero) UnmarshalText(data []byte) error {
	parsed, err := time.ParseDuration(string(data))
	if err == nil && parsed == 0 {
		*d = 0
		return nil
	}
	return (*duration)(d).UnmarshalText(data)
}

type timeToLive int

func (t *timeToLive) UnmarshalText(data []byte) error {
	return parseRange(t, data, 1, math.MaxInt32, "a number of seconds")
}

type requestPath string

func (p *requestPath) UnmarshalText(data []byte) error {
	*p = requestPath(data)
	_, err := url.ParseRequestURI(string(data))
	if err != nil || data[0] != '/' || len(data) > 256 || strings.ContainsFunc(string(data), func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
		return fmt.Errorf("%q is not a path to ask for; start it with /, percent-encode spaces and the like, and keep it to 256 bytes", data)
	}
	return nil
}

type publicAddress string

func (a *publicAddress) UnmarshalText(data []byte) error {
	ip, err := netip.ParseAddr(string(data))
	ip = ip.Unmap()
	if err != nil || ip.IsUnspecified() || ip.IsMulticast() || ip.Zone() != "" {
		return fmt.Errorf("%q cannot stand in an A or AAAA record; write the IP address that clients connect to", data)
	}
	*a = publicAddress(ip.String())
	return nil
}

// publicAddresses is one address, or a list of them.
type publicAddresses []publicAddress

func (a *publicAddresses) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		node = &document.Node{Kind: document.List, At: node.At, Items: []*document.Node{node}}
	}
	return document.Decode(node, key, (*[]publicAddress)(a), problems)
}

func (publicAddresses) Schema() document.Schema { return nameOr[[]string]() }

// listenAddress is empty for all addresses.
type listenAddress string

func (a *listenAddress) UnmarshalText(data []byte) error {
	word := strings.ToLower(string(data))
	switch word {
	case "public", "private", "::":
		*a = listenAddress(word)
	case "0.0.0.0":
	default:
		if (*publicAddress)(a).UnmarshalText(data) != nil {
			return fmt.Errorf("%q is nothing to listen on; write an IP address, public or private", data)
		}
	}
	return nil
}

// nginxPath is a path on a host that nginx reads as it is: with no variable, and no pattern.
type nginxPath string

func (p *nginxPath) UnmarshalText(data []byte) error {
	name := string(data)
	if !path.IsAbs(name) || len(name) > 256 || strings.ContainsAny(name, `$*?[\"`) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf(`%q is not a path for nginx; start it with /, keep it to 256 bytes, and leave out $ * ? [ \ and "`, name)
	}
	*p = nginxPath(path.Clean(name))
	return nil
}
