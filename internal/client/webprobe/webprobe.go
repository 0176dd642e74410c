// Package webprobe asks URLs whether they answer as they should.
package webprobe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/buildinfo"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	atOnce = 64
	// maxBody is how much of an answer is searched for its text.
	maxBody = 1 << 20
)

// Dialer opens a TCP connection.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// All returns what is wrong with each check's answer, or "" where nothing is. The checks' headers
// must have their values. tunnel serves those that ask for it.
func All(ctx context.Context, checks []desired.HTTPCheck, tunnel Dialer) []string {
	faults, roots := make([]string, len(checks)), map[string]*x509.CertPool{"": nil}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, check := range checks {
		if _, known := roots[check.CA]; !known {
			system, _ := x509.SystemCertPool()
			roots[check.CA] = cmp.Or(system, x509.NewCertPool())
			roots[check.CA].AppendCertsFromPEM([]byte(check.CA))
		}
		transport := newTransport(check.Probe, roots[check.CA], tunnel)
		group.Go(func() error {
			faults[i] = ask(ctx, transport, check)
			return nil
		})
	}
	_ = group.Wait() // Each fault is in its own place.
	return faults
}

// newTransport keeps no connection, since an open one would hide a balancer that takes no new ones.
func newTransport(probe desired.Probe, roots *x509.CertPool, tunnel Dialer) *http.Transport {
	dial := new(net.Dialer).DialContext
	transport := &http.Transport{
		DisableKeepAlives: true, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 2 * time.Duration(probe.RequestTimeout),
		TLSClientConfig: &tls.Config{RootCAs: roots, InsecureSkipVerify: probe.Insecure}, //nolint:gosec // Only where the spec says insecure.
	}
	if probe.Tunnel {
		dial = tunnel
	} else if probe.Via == "" {
		transport.Proxy = http.ProxyFromEnvironment
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return dial(ctx, network, redirect(address, probe.Via))
	}
	return transport
}

// redirect keeps the address's port, unless via has one.
func redirect(address, via string) string {
	_, _, err := net.SplitHostPort(via)
	if err == nil || via == "" {
		return cmp.Or(via, address)
	}
	_, port, _ := net.SplitHostPort(address)
	return net.JoinHostPort(via, port)
}

// ask uses the transport without a client, and so follows no redirect. It quotes nothing of
// the answer, which could echo a secret header.
func ask(ctx context.Context, transport *http.Transport, check desired.HTTPCheck) string {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(check.RequestTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, check.URL, nil)
	if err != nil {
		return Explain(err, 0)
	}
	request.Header.Set("User-Agent", "slipway/"+buildinfo.Version())
	for _, header := range check.Headers {
		request.Header.Set(header.Name, header.Value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Explain(cmp.Or(ctx.Err(), err), time.Duration(check.RequestTimeout))
	}
	defer response.Body.Close()
	if !slices.Contains(check.Statuses, response.StatusCode) {
		return strings.TrimSpace(fmt.Sprintf("status %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
	}
	for _, wanted := range check.ExpectHeaders {
		values := response.Header.Values(wanted.Name)
		if len(values) == 0 {
			return "the answer has no header " + wanted.Name
		} else if !strings.Contains(strings.Join(values, ", "), wanted.Value) {
			return fmt.Sprintf("the header %s lacks %q", wanted.Name, wanted.Value)
		}
	}
	if check.Body == "" {
		return ""
	}
	switch body, err := io.ReadAll(io.LimitReader(response.Body, maxBody)); {
	case bytes.Contains(body, []byte(check.Body)):
		return ""
	case err != nil:
		return "the body broke off: " + Explain(cmp.Or(ctx.Err(), err), time.Duration(check.RequestTimeout))
	}
	return fmt.Sprintf("the body lacks %q", check.Body)
}

// Explain puts a request's error in words that stay the same from try to try: without local ports, and without the time.
func Explain(err error, limit time.Duration) string {
	request, ok := errors.AsType[*url.Error](err)
	if ok {
		err = request.Err
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return lookup.Name + " is not in DNS"
	} else if ok {
		return "DNS gives no answer for " + lookup.Name
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "no answer within " + text.Duration(limit).String()
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "TLS: the certificate has expired, or is not valid yet"
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "TLS: " + strings.TrimPrefix(unverified.Err.Error(), "x509: ")
	}
	if wire, ok := errors.AsType[*net.OpError](err); ok {
		return strings.TrimPrefix(wire.Err.Error(), "connect: ")
	}
	if errors.Is(err, io.EOF) {
		return "the connection was closed without an answer"
	}
	return err.Error()
}
