// Package listen serves Slipway's HTTP endpoints.
package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/net/netutil"

	"github.com/slipway/slipway/internal/base/fileio"
)

// IsLoopback reports whether a host name or address means this machine alone.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// Endpoint is where to listen. With no Address it is off, and with no certificate it speaks plain HTTP.
type Endpoint struct {
	Address, CertFile, KeyFile string
}

// Listen binds the port, so that a fault shows before anything else has started.
func (e Endpoint) Listen(ctx context.Context) (net.Listener, error) {
	// Read for each connection, so that a renewed certificate needs no restart.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return e.readCertificate() }
	if _, err := load(nil); err != nil && e.CertFile != "" {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", e.Address)
	if err != nil {
		return nil, err
	}
	listener = netutil.LimitListener(listener, 1024)
	if e.CertFile != "" {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12})
	}
	return listener, nil
}

// Serve answers until the returned function is called, which lets requests finish.
func Serve(listener net.Listener, handler http.Handler, log *slog.Logger) (stop func()) {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug), MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: 20 * time.Second, ReadTimeout: 2 * time.Minute, WriteTimeout: 3 * time.Minute, IdleTimeout: 10 * time.Second,
	}
	go func() {
		err := server.Serve(listener)
		if !errors.Is(err, http.ErrServerClosed) {
			log.Error("an endpoint has stopped", "address", listener.Addr().String(), "error", err)
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // Whoever is cut off asks again.
	}
}

func (e Endpoint) readCertificate() (*tls.Certificate, error) {
	certificate, err := fileio.ReadRegular(e.CertFile, fileio.MaxKeyBytes)
	if err != nil {
		return nil, err
	}
	key, err := fileio.ReadRegular(e.KeyFile, fileio.MaxKeyBytes)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	return &pair, err
}
