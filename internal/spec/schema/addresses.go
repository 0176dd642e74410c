package schema

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Address is the IP address or the host name of one host.
type Address string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(data []byte) error {
	host := string(data)
	ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"))
	if err == nil {
		if ip.IsUnspecified() || ip.IsMulticast() {
			return fmt.Errorf("%s is not the address of one host", ip)
		}
		*a = Address(ip.String())
		return nil
	}

	_, _, err = net.SplitHostPort(host)
	hasPort := err == nil && !strings.Contains(host, "/")
	name := strings.TrimSuffix(host, ".")
	// A name that ends in a number, such as 10.0.0.256, is a mistyped IP address.
	lastPart := name[strings.LastIndex(name, ".")+1:]
	endsInNumber := strings.Trim(lastPart, "0123456789") == ""

	switch {
	case strings.Contains(host, "@"):
		return fmt.Errorf("%q holds a user; put that in ssh.user", host)
	case hasPort:
		return fmt.Errorf("%q holds a port; put that in ssh.port", host)
	case endsInNumber || !IsHostname(name, Alphanumeric, "-_"):
		return fmt.Errorf("%q is neither an IP address nor a host name; write one like 192.0.2.10 or db.example.com", host)
	}
	*a = Address(host)
	return nil
}

// HostPort is an Address and a Port, written HOST:PORT.
type HostPort string

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *HostPort) UnmarshalText(data []byte) error {
	*h = HostPort(data)
	host, port, err := net.SplitHostPort(string(data))
	if err != nil {
		return fmt.Errorf("%q is not HOST:PORT; write it like temporal.example.com:7233", data)
	}
	if err := Validate[Address](host); err != nil {
		return err
	}
	return Validate[Port](port)
}

// HostOptionalPort is HOST or HOST:PORT.
type HostOptionalPort string

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *HostOptionalPort) UnmarshalText(data []byte) error {
	if strings.Contains(string(data), "/") {
		return fmt.Errorf("%q is not an address; write it like 192.0.2.10 or 192.0.2.10:8443", data)
	}
	_, _, err := net.SplitHostPort(string(data))
	if err != nil {
		return (*Address)(h).UnmarshalText(data)
	}
	return (*HostPort)(h).UnmarshalText(data)
}

// WebURL is an http or https URL without a login.
type WebURL string

// UnmarshalText implements encoding.TextUnmarshaler. Its errors do not quote the URL, which may hold a password.
func (u *WebURL) UnmarshalText(data []byte) error {
	*u = WebURL(data)
	parsed, ok := parseURL(string(data), "http", "https")
	switch {
	case !ok:
		return errors.New("this is not a URL; write it like https://shop.example.com/healthz")
	case parsed.User != nil:
		return errors.New(
			"a URL is stored in the clear, so it cannot hold a login; " +
				"send an Authorization header with a secret for its value")
	case parsed.Port() != "":
		return Validate[Port](parsed.Port())
	}
	return nil
}

// parseURL parses a URL, and reports whether it has a host and one of the schemes.
func parseURL(raw string, schemes ...string) (*url.URL, bool) {
	parsed, err := url.Parse(raw)
	if err != nil {
		return nil, false
	}
	return parsed, slices.Contains(schemes, parsed.Scheme) && parsed.Hostname() != ""
}

// DomainName is a name in DNS. It is converted to lower case, and loses its final dot.
type DomainName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *DomainName) UnmarshalText(data []byte) error {
	name := strings.TrimSuffix(strings.ToLower(string(data)), ".")
	*n = DomainName(name)
	if !IsHostname(name, LowerAlphanumeric+"_", "-") {
		return fmt.Errorf("%q is not a domain name; write one like example.com, and an international one in its xn-- form",
			data)
	}
	return nil
}
