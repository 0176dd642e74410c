package spec

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"unicode"

	"github.com/slipway/slipway/internal/model/desired"
)

// The types in this file are the single values of the kubernetes section.

// These keep a convergence's record within one payload.
const (
	maxHealActions = 200
	maxChecks      = 200
)

type objectName string

func (n *objectName) UnmarshalText(data []byte) error {
	*n = objectName(data)
	if !desired.IsObjectName(string(data)) {
		return fmt.Errorf("%q is not a name in Kubernetes; use lower-case letters and digits, with hyphens or dots between", data)
	}
	return nil
}

func isNamePattern(s string) bool { return desired.IsObjectName(strings.ReplaceAll(s, "*", "x")) }

type namePattern string

func (p *namePattern) UnmarshalText(data []byte) error {
	*p = namePattern(data)
	if !isNamePattern(string(data)) {
		return fmt.Errorf("%q is not a name in Kubernetes; use lower-case letters, digits, hyphens and dots, and * for anything", data)
	}
	return nil
}

type hostPattern string

func (p *hostPattern) UnmarshalText(data []byte) error {
	*p = hostPattern(strings.TrimSuffix(strings.ToLower(string(data)), "."))
	if !isNamePattern(string(*p)) {
		return fmt.Errorf("%q is not a host name; write it like old.example.com or *.example.com, with no scheme, port or path", data)
	}
	return nil
}

type serviceName string

func (n *serviceName) UnmarshalText(data []byte) error {
	*n = serviceName(data)
	namespace, name, _ := strings.Cut(string(data), "/")
	if !desired.IsObjectName(namespace) || !desired.IsObjectName(name) {
		return fmt.Errorf("%q is not a Service's NAMESPACE/NAME; write it in lower case, like shop/storefront", data)
	}
	return nil
}

type workloadName desired.Object

func (n *workloadName) UnmarshalText(data []byte) error {
	workload, err := desired.ParseWorkload(string(data))
	*n = workloadName(workload)
	return err
}

type webURL string

// UnmarshalText does not quote the URL, which may hold a password.
func (u *webURL) UnmarshalText(data []byte) error {
	*u = webURL(data)
	parsed, err := url.Parse(string(data))
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return errors.New("this is not a URL; write it like https://shop.example.com/healthz")
	case parsed.User != nil:
		return errors.New("a URL is stored in the clear, so it cannot hold a login; send an Authorization header with a secret for its value")
	case parsed.Port() != "":
		return new(port).UnmarshalText([]byte(parsed.Port()))
	}
	return nil
}

// viaAddress is HOST or HOST:PORT.
type viaAddress string

func (v *viaAddress) UnmarshalText(data []byte) error {
	if strings.Contains(string(data), "/") {
		return fmt.Errorf("%q is not an address; write it like 192.0.2.10 or 192.0.2.10:8443", data)
	}
	_, _, err := net.SplitHostPort(string(data))
	if err == nil {
		*v = viaAddress(data)
		return new(hostPort).UnmarshalText(data)
	}
	return (*address)(v).UnmarshalText(data)
}

type httpStatus int

func (s *httpStatus) UnmarshalText(data []byte) error {
	return parseRange(s, data, 100, 599, "an HTTP status")
}

type headerText string

func (h *headerText) UnmarshalText(data []byte) error {
	*h = headerText(data)
	return CheckHeaderValue(string(data))
}

// CheckHeaderValue returns why value cannot be an HTTP header's, or nil. The error does not quote it.
func CheckHeaderValue(value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		return errors.New("a header cannot hold line breaks or other control characters; keep it to one line")
	}
	return nil
}

type healCount int

func (c *healCount) UnmarshalText(data []byte) error {
	return parseRange(c, data, 1, maxHealActions, "a number of heals")
}

type replicaCount int

func (c *replicaCount) UnmarshalText(data []byte) error {
	return parseRange(c, data, 1, 10_000, "a number of replicas")
}
