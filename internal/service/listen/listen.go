// Package listen opens and serves Slipway's HTTP endpoints, with the same limits and timeouts for all of them.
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

const (
	maxConnections  = 1024
	shutdownTimeout = 5 * time.Second
)

// IsLoopback reports whether a host name or an IP address can be reached only from this machine.
func IsLoopback(host string) bool {
	if host == "localhost" {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

// Endpoint says where to listen.
type Endpoint struct {
	// Address is HOST:PORT. It is empty for an endpoint that is turned off.
	Address string
	// CertFile and KeyFile are PEM files. Without a certificate, the endpoint speaks plain HTTP.
	CertFile string
	KeyFile  string
}

// Listen checks the certificate and binds the port. It is separate from Serve so that a command can report a bad
// endpoint before it starts anything else.
func (e Endpoint) Listen(ctx context.Context) (net.Listener, error) {
	usesTLS := e.CertFile != ""
	if usesTLS {
		if _, err := e.readCertificate(); err != nil {
			return nil, err
		}
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", e.Address)
	if err != nil {
		return nil, err
	}
	listener = netutil.LimitListener(listener, maxConnections)
	if !usesTLS {
		return listener, nil
	}
	return tls.NewListener(listener, &tls.Config{
		// The files are read for each connection, so that a renewed certificate needs no restart.
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return e.readCertificate() },
		MinVersion:     tls.VersionTLS12,
	}), nil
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
	if err != nil {
		return nil, err
	}
	return &pair, nil
}

// Serve answers requests in the background until stop is called. Stopping gives open requests some seconds to finish.
func Serve(listener net.Listener, handler http.Handler, log *slog.Logger) (stop func()) {
	server := &http.Server{
		Handler:           handler,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		MaxHeaderBytes:    16 << 10,
		ReadHeaderTimeout: 20 * time.Second,
		ReadTimeout:       2 * time.Minute,
		WriteTimeout:      3 * time.Minute,
		IdleTimeout:       10 * time.Second,
	}
	go func() {
		err := server.Serve(listener)
		if !errors.Is(err, http.ErrServerClosed) {
			log.Error("an endpoint has stopped", "address", listener.Addr().String(), "error", err)
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		_ = server.Shutdown(ctx) // A client that is cut off will retry.
	}
}
