package webprobe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// Dialer opens a TCP connection.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// newTransport returns a transport that reuses no connection. An open one would hide a load balancer that has stopped
// accepting new ones.
func newTransport(probe desired.Probe, roots *x509.CertPool, tunnel Dialer) *http.Transport {
	dial := new(net.Dialer).DialContext
	if probe.Tunnel {
		dial = tunnel
	}

	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return dial(ctx, network, dialAddress(address, probe.Via))
		},
		DisableKeepAlives:   true,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 2 * time.Duration(probe.RequestTimeout),
		TLSClientConfig: &tls.Config{
			RootCAs:            roots,
			InsecureSkipVerify: probe.Insecure, //nolint:gosec // It is set only where the spec says insecure.
		},
	}
	if !probe.Tunnel && probe.Via == "" {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return transport
}

// dialAddress returns where to connect for a URL's address. If via has no port, the address's port is kept.
func dialAddress(address, via string) string {
	if via == "" {
		return address
	}
	if _, _, err := net.SplitHostPort(via); err != nil {
		_, port, _ := net.SplitHostPort(address) // Package net/http always passes a port.
		return net.JoinHostPort(via, port)
	}
	return via
}

// rootCache holds a certificate pool for each extra CA, since many checks share one and copying the roots is slow.
type rootCache map[string]*x509.CertPool

// withCA returns the system's roots together with a CA in PEM. Without a CA it returns nil, which means those roots.
func (c rootCache) withCA(ca string) *x509.CertPool {
	if ca == "" || c[ca] != nil {
		return c[ca]
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM([]byte(ca))
	c[ca] = pool
	return pool
}
