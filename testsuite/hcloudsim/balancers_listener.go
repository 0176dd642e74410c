package hcloudsim

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"time"

	"github.com/slipway/slipway/testsuite/simhost"
)

// listener is a running service of a load balancer. The cloud's lock guards it.
type listener struct {
	cloud      *Cloud
	project    *project
	balancer   *balancer
	service    service
	backends   map[int64]*backend
	roundRobin int
	// ctx is cancelled when the service is removed, which closes its connections.
	ctx   context.Context
	close func()
	// closePrivate is set while it listens on the load balancer's private address.
	closePrivate func()
}

// listen starts and stops a load balancer's listeners to match the services. A service that stays keeps its socket.
func (c *Cloud) listen(p *project, b *balancer, services []service) error {
	for _, s := range services {
		l := b.listeners[s.ListenPort]
		if l != nil {
			l.service = s
			continue
		}

		alive, cancel := context.WithCancel(context.Background())
		l = &listener{
			cloud:    c,
			project:  p,
			balancer: b,
			service:  s,
			backends: map[int64]*backend{},
			ctx:      alive,
			close:    cancel,
		}
		if b.PublicNet.Enabled {
			socket, err := c.openSocket(alive, b.PublicNet.IPv4.IP, s.ListenPort)
			if err != nil {
				cancel()
				return err
			}
			l.close = func() {
				cancel()
				_ = socket.Close()
			}
			go l.accept(socket)
		}
		b.listeners[s.ListenPort] = l
	}

	for port, l := range b.listeners {
		if serviceOn(services, port) < 0 {
			l.stop()
			delete(b.listeners, port)
		}
	}
	return nil
}

// syncPrivateSocket listens on the load balancer's private address while it has one. That address exists only when
// the cloud has a machine provider.
func (l *listener) syncPrivateSocket() error {
	nets := l.project.privateNets(l.balancer.ID)
	switch {
	case len(nets) == 0 && l.closePrivate != nil:
		l.closePrivate()
		l.closePrivate = nil
	case len(nets) > 0 && l.closePrivate == nil && l.cloud.options.Provider != nil:
		socket, err := l.cloud.openSocket(l.ctx, nets[0].IP, l.service.ListenPort)
		if err != nil {
			return err
		}
		l.closePrivate = func() { _ = socket.Close() }
		go l.accept(socket)
	}
	return nil
}

func (l *listener) stop() {
	l.close()
	if l.closePrivate != nil {
		l.closePrivate()
	}
}

func (l *listener) accept(socket net.Listener) {
	for {
		conn, err := socket.Accept()
		if err != nil {
			return
		}
		go l.serve(conn)
	}
}

func (l *listener) serve(conn net.Conn) {
	l.cloud.mutex.Lock()
	protocol := l.service.Protocol
	secure := &tls.Config{}
	for _, id := range l.service.certificates() {
		certificate := l.project.certificates[id]
		if certificate != nil {
			secure.Certificates = append(secure.Certificates, certificate.pair)
		}
	}
	l.cloud.mutex.Unlock()

	forget := context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	switch {
	case protocol == "http":
		l.serveHTTP(conn, forget)
	case len(secure.Certificates) > 0:
		l.serveHTTP(tls.Server(conn, secure), forget)
	default:
		// Like tcp, https with no certificate is passed through.
		defer forget()
		defer conn.Close()
		to, err := l.dial(l.ctx, "", "")
		if err == nil {
			simhost.Splice(conn, to)
		}
	}
}

// serveHTTP chooses a target for each request.
func (l *listener) serveHTTP(conn net.Conn, forget func() bool) {
	quiet := log.New(io.Discard, "", 0)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "target"
			r.SetXForwarded()
		},
		Transport:     &http.Transport{DialContext: l.dial, DisableKeepAlives: true},
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			w.WriteHeader(http.StatusServiceUnavailable)
		},
	}
	server := &http.Server{
		Handler:           proxy,
		ErrorLog:          quiet,
		ReadHeaderTimeout: time.Minute,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				forget()
			}
		},
	}
	// Serve returns at once, and serves the connection in the background.
	_ = server.Serve(&singleConnListener{conn: conn})
}

// dial connects to the next healthy target. It does not fall back to another, because Hetzner does not promise to.
func (l *listener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	l.cloud.mutex.Lock()
	chosen := l.choose()
	port := l.service.DestinationPort
	l.cloud.mutex.Unlock()
	if chosen == nil {
		return nil, errors.New("no healthy target")
	}
	conn, err := chosen.machine.DialAt(ctx, chosen.address, port)
	if err != nil {
		return nil, err
	}
	chosen.open.Add(1)
	cut := l.ctx
	if l.cloud.options.CutOnTargetRemoval {
		cut = chosen.ctx
	}
	forget := context.AfterFunc(cut, func() { _ = conn.Close() })
	return &countedConn{Conn: conn, backend: chosen, forget: forget}, nil
}

func (l *listener) choose() *backend {
	healthy := slices.DeleteFunc(byID(l.backends), func(b *backend) bool { return b.status != "healthy" })
	if len(healthy) == 0 {
		return nil
	}
	if l.balancer.Algorithm.Type == "least_connections" {
		return slices.MinFunc(healthy, func(a, b *backend) int { return int(a.open.Load() - b.open.Load()) })
	}
	l.roundRobin++
	return healthy[l.roundRobin%len(healthy)]
}

// countedConn is a connection that is counted in backend.open until it is closed.
type countedConn struct {
	net.Conn
	backend *backend
	forget  func() bool
}

func (c *countedConn) Close() error {
	if c.forget() {
		c.backend.open.Add(-1)
	}
	return c.Conn.Close()
}

func (c *countedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

// singleConnListener is a net.Listener that accepts one given connection.
type singleConnListener struct {
	conn  net.Conn
	taken bool
}

func (o *singleConnListener) Accept() (net.Conn, error) {
	if o.taken {
		return nil, net.ErrClosed
	}
	o.taken = true
	return o.conn, nil
}

func (o *singleConnListener) Close() error   { return nil }
func (o *singleConnListener) Addr() net.Addr { return o.conn.LocalAddr() }
